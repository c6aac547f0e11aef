package trim

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/tfpool/tfpool/internal/protocol"
)

// suggestionDistance is how near a name must be for the CLI's "did you mean".
const suggestionDistance = 2

// Trimmed is a schema reply with only the types that a run can need.
type Trimmed struct {
	Reply []byte
	// Declared lists those of its types that the configuration declares.
	Declared []Declaration
	// LacksType is set if a declared type has the prefix of the provider's types, and is not one of them.
	LacksType bool
}

// Schema drops the types that are not in use. If a declared type is not in the schema, the
// types with nearly that name stay, since the CLI suggests one of them in its error.
func Schema(method *protocol.Method, reply []byte, used *Types) (trimmed Trimmed, err error) {
	sections := method.TypeSections()
	has, prefixes := map[Declaration]bool{}, map[string]bool{}
	for _, declared := range used.Declared {
		has[declared] = false
	}
	err = protocol.WalkFields(reply, func(f protocol.Field) {
		if block, keyed := sections[f.Number]; keyed {
			found := Declaration{Block: block, Type: typeNameIn(f)}
			prefixes[prefixOf(found.Type)] = true
			if _, declared := has[found]; declared { // a large provider has thousands of others
				has[found] = true
			}
		}
	})
	if err != nil {
		return Trimmed{}, err
	}
	var missing []string
	for _, declared := range used.Declared {
		if has[declared] {
			trimmed.Declared = append(trimmed.Declared, declared)
		} else {
			missing = append(missing, declared.Type)
			trimmed.LacksType = trimmed.LacksType || prefixes[prefixOf(declared.Type)]
		}
	}
	err = protocol.WalkFields(reply, func(f protocol.Field) {
		if _, keyed := sections[f.Number]; !keyed || used.Words[typeNameIn(f)] || nearAny(typeNameIn(f), missing) {
			trimmed.Reply = append(trimmed.Reply, f.Raw...)
		}
	})
	return trimmed, err
}

// typeNameIn returns the key of a map entry.
func typeNameIn(entry protocol.Field) string { return string(protocol.LastField(entry.Bytes, 1).Bytes) }

func prefixOf(typeName string) string {
	prefix, _, _ := strings.Cut(typeName, "_")
	return prefix
}

func nearAny(name string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		gap := len(name) - len(other)
		return max(gap, -gap) <= suggestionDistance && sharesEnoughBytes(name, other) &&
			levenshtein.Distance(name, other, nil) <= suggestionDistance // with MaxCost set, it can panic
	})
}

// sharesEnoughBytes is a quick test that nearly all pairs of names fail. Each byte of b
// that a does not have takes an edit.
func sharesEnoughBytes(a, b string) bool {
	var counts [256]int16
	for i := range len(a) {
		counts[a[i]]++
	}
	unmatched := 0
	for i := range len(b) {
		if counts[b[i]]--; counts[b[i]] < 0 {
			unmatched++
		}
	}
	return unmatched <= suggestionDistance
}
