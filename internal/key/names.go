package key

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/protocol"
)

const (
	maxPathLength = 4096
	maxNameLength = 255
)

// mayName reports whether a string could be a file name. Attribute names are
// passed over, or a directory called "policy" would pin every run beside it.
func mayName(s protocol.String) bool {
	if s.IsScalar || len(s.Text) == 0 || len(s.Text) >= maxPathLength {
		return false
	}
	return !s.IsKey || slices.ContainsFunc(s.Text, func(b byte) bool { return b != '_' && (b < 'a' || b > 'z') && (b < '0' || b > '9') })
}

// spellings returns the names that a provider might open for a string: as it
// is, and with "$NAME" and "~" expanded.
func (r *Reader) spellings(text string) []string {
	if expanded := r.expand(text); expanded != text && expanded != "" {
		return []string{text, expanded}
	}
	return []string{text}
}

func (r *Reader) expand(text string) string {
	text = os.Expand(text, r.caller.Env.Get)
	if text != "~" && !strings.HasPrefix(text, "~/") {
		return text
	}
	return filepath.Join(r.caller.Home(), strings.TrimPrefix(text[1:], "/"))
}

// mentions reports whether text refers, as "$NAME", to a variable that match accepts.
func mentions(text string, match func(name string) bool) (found bool) {
	os.Expand(text, func(name string) string {
		found = found || match(name)
		return ""
	})
	return found
}

// defaultNames lists the files that the profile says are read unasked.
func (r *Reader) defaultNames() (names []string) {
	for _, pattern := range r.defaultPatterns() {
		names = append(names, r.matching(pattern)...)
	}
	return names
}

// defaultPatterns expands all but the "*" in the profile's identity files.
func (r *Reader) defaultPatterns() (patterns []string) {
	for _, pattern := range slices.Concat(r.profile.IdentityFiles, r.profile.RequiredFiles) {
		if r.mentionsUnset(pattern) {
			continue
		}
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok && r.caller.Env.Get("HOME") == "" {
			patterns = append(patterns, rest) // some SDKs take an unset HOME for "."
		}
		patterns = append(patterns, r.expand(pattern))
	}
	return patterns
}

func (r *Reader) mentionsUnset(pattern string) bool {
	return mentions(pattern, func(name string) bool { return r.caller.Env.Get(name) == "" })
}

// isMissing reports whether no regular file answers to a pattern.
func (r *Reader) isMissing(pattern string) bool {
	return r.mentionsUnset(pattern) || !slices.ContainsFunc(r.matching(r.expand(pattern)), func(name string) bool { return r.look(name).regular() })
}

// matching expands a "*" in the last segment only, so that none in HOME is special.
func (r *Reader) matching(pattern string) (names []string) {
	dir, base := filepath.Split(pattern)
	if !strings.Contains(base, "*") {
		return []string{pattern}
	}
	entries, _ := os.ReadDir(r.caller.Path(dir))
	for _, entry := range entries {
		if ok, _ := filepath.Match(base, entry.Name()); ok {
			names = append(names, dir+entry.Name())
		}
	}
	return names
}

// looksLocal reports whether a name looks like a path in the caller's directory.
func (r *Reader) looksLocal(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	if first == "" || len(first) > maxNameLength {
		return false
	}
	_, err := os.Lstat(r.caller.Path(first))
	return err == nil
}
