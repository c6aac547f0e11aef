package trim

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/tfpool/tfpool/internal/protocol"
)

// suggestionDistance is how near a name must be for the CLI's "did you mean".
const suggestionDistance = 2

// ErrUnknownType reports a declared type that looks like the provider's, but is not.
var ErrUnknownType = errors.New("the provider has no")

// Trimmed is a schema reply with only the types that a run can need.
type Trimmed struct {
	Reply []byte
	// Declared lists those of its types that the configuration declares.
	Declared []Declaration
}

// Schema drops the types that are not in use. It returns an error if the run
// needs the whole reply.
func Schema(method *protocol.Method, reply []byte, used *Types) (Trimmed, error) {
	sections := method.TypeSections()
	var trimmed Trimmed
	kept := map[Declaration]bool{}
	var names [][]byte
	err := protocol.WalkFields(reply, func(f protocol.Field) {
		if block, keyed := sections[f.Number]; keyed {
			name := protocol.LastField(f.Bytes, 1).Bytes // a map entry's key
			names = append(names, name)
			if !used.Words[string(name)] {
				return
			}
			kept[Declaration{Block: block, Type: string(name)}] = true
		}
		trimmed.Reply = append(trimmed.Reply, f.Raw...)
	})
	if err != nil {
		return Trimmed{}, err
	}
	if method.Kind == protocol.Schema { // many types have no identity schema
		for _, declared := range used.Declared {
			if kept[declared] {
				trimmed.Declared = append(trimmed.Declared, declared)
			} else if meantFor(names, declared.Type) {
				return Trimmed{}, fmt.Errorf("%w %s type %q", ErrUnknownType, declared.Block, declared.Type)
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
