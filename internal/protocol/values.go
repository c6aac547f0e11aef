package protocol

import (
	"bytes"
	"errors"
	"slices"
)

// MaxDepth is the deepest nesting that is read.
const MaxDepth = 1000

// ErrMalformedValue reports a value that cannot be read to its end.
var ErrMalformedValue = errors.New("malformed or too deeply nested value")

// String is one string in a value. It is valid only during the visit.
type String struct {
	Text []byte
	// IsKey marks an attribute name or a map key: the encodings do not tell them apart.
	IsKey bool
	// IsScalar marks a boolean or a positive whole number, which are visited as text.
	IsScalar bool
	// IsUnknown marks a value that is not known until apply. It has no text.
	IsUnknown bool
	keys      [][]byte
}

// Attribute returns the string's path, such as "assume_role.role_arn".
func (s String) Attribute() string {
	return string(bytes.Join(s.keys, []byte(".")))
}

// Clone returns a copy that outlives the visit.
func (s String) Clone() String {
	s.keys = slices.Clone(s.keys)
	return s
}
