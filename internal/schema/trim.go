// Package schema cuts a schema reply down to the types that a run can need.
package schema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/typescan"
	"github.com/tfpool/tfpool/internal/wire"
)

// suggestionDistance is how near a name must be for the CLI's "did you mean".
const suggestionDistance = 2

// ErrUnknownType reports a declared type that looks like the provider's, but is not.
var ErrUnknownType = errors.New("the provider has no")

// Trim drops the types that are not in use. It returns an error if the run
// needs the whole reply.
func Trim(method *protocol.Method, reply []byte, used *typescan.Types) ([]byte, error) {
	sections := method.TypeSections()
	var trimmed []byte
	kept := map[typescan.Declaration]bool{}
	var names [][]byte
	err := wire.Walk(reply, func(f wire.Field) {
		if block, keyed := sections[f.Number]; keyed {
			name := wire.Last(f.Bytes, 1).Bytes // a map entry's key
			names = append(names, name)
			if !used.Words[string(name)] {
				return
			}
			kept[typescan.Declaration{Block: block, Type: string(name)}] = true
		}
		trimmed = append(trimmed, f.Raw...)
	})
	if err != nil {
		return nil, err
	}
	if method.Kind == protocol.Schema { // many types have no identity schema
		for _, declared := range used.Declared {
			if !kept[declared] && meantFor(names, declared.Type) {
				return nil, fmt.Errorf("%w %s type %q", ErrUnknownType, declared.Block, declared.Type)
			}
		}
	}
	return trimmed, nil
}

// meantFor tells a misspelt type from another provider's: it has the prefix of
// one of names, or is near enough to be suggested.
func meantFor(names [][]byte, typeName string) bool {
	prefix, _, _ := strings.Cut(typeName, "_")
	prefix += "_"
	for _, name := range names {
		if len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix {
			return true
		}
		if gap := len(name) - len(typeName); max(gap, -gap) <= suggestionDistance &&
			levenshtein.Distance(string(name), typeName, nil) <= suggestionDistance { // with MaxCost set, it can panic
			return true
		}
	}
	return false
}
