// Package environ looks variables up in another process's environment.
package environ

import (
	"slices"
	"strings"
)

// Environ holds NAME=value entries, sorted by name, each name once.
type Environ []string

// New sorts entries and drops those with no "=". If a name appears twice, the first value
// is kept, as in os.Getenv.
func New(entries []string) Environ {
	env := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return !strings.Contains(entry, "=") })
	slices.SortStableFunc(env, func(a, b string) int { return strings.Compare(nameOf(a), nameOf(b)) })
	return slices.CompactFunc(env, func(a, b string) bool { return nameOf(a) == nameOf(b) })
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// Get returns a variable's value, or "".
func (e Environ) Get(name string) string {
	i, found := slices.BinarySearchFunc(e, name, compareName)
	if !found {
		return ""
	}
	return e[i][len(name)+1:]
}

// Values returns the values of the variables that a pattern matches.
func (e Environ) Values(pattern string) (values []string) {
	i, _ := slices.BinarySearchFunc(e, strings.TrimSuffix(pattern, "*"), compareName)
	for ; i < len(e) && Matches([]string{pattern}, nameOf(e[i])); i++ {
		values = append(values, e[i][len(nameOf(e[i]))+1:])
	}
	return values
}

func compareName(entry, name string) int { return strings.Compare(nameOf(entry), name) }

// Without returns a copy that lacks the variables that patterns match.
func (e Environ) Without(patterns []string) Environ {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return Matches(patterns, nameOf(entry)) })
}

// Matches reports whether name is among patterns, each of which may end in "*".
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}
