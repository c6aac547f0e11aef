// Package values finds the strings in Terraform values without their schema.
package values

import (
	"bytes"
	"errors"
	"slices"
)

// MaxDepth is the deepest nesting that is read.
const MaxDepth = 1000

// ErrMalformed reports a value that cannot be read to its end.
var ErrMalformed = errors.New("malformed or too deeply nested value")

// String is one string in a value. It is valid only during the visit.
type String struct {
	Text []byte
	// IsKey marks an attribute name or a map key: the encodings do not tell them apart.
	IsKey bool
	// IsScalar marks "true" or a positive whole number, which are visited as text.
	IsScalar bool
	keys     [][]byte
}

// Attribute names the place of the string, such as "assume_role.role_arn".
func (s String) Attribute() string {
	return string(bytes.Join(s.keys, []byte(".")))
}

// Clone returns a copy that outlives the visit.
func (s String) Clone() String {
	s.keys = slices.Clone(s.keys)
	return s
}
