package key

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/protocol"
)

// Holds reports whether the context's keys would change with the file at an absolute path, or with its absence.
func (c *Context) Holds(path string) bool {
	r := c.reader
	is := func(name string) bool { return filepath.Clean(r.caller.Path(name)) == path }
	if slices.ContainsFunc(c.files(), func(f file) bool { return f.regular() && is(f.name) }) {
		return true
	}
	// The system's authorities count by the stamps of their directories.
	for _, trusted := range slices.Concat(systemTrust, filepath.SplitList(c.Env.Get(certDirVariable))) {
		if is(trusted) || filepath.Clean(r.caller.Path(trusted)) == filepath.Dir(path) {
			return true
		}
	}
	for _, pattern := range r.defaultPatterns() {
		dir, base := filepath.Split(pattern)
		matches, _ := filepath.Match(base, filepath.Base(path))
		if base == "*" && is(dir) || matches && is(dir+filepath.Base(path)) {
			return true
		}
	}
	// A named file that is absent has no entry. A named directory has one, but that says nothing of what is in it.
	if r.lookAtArgument(path).kind != absent {
		return false
	}
	var named []string
	for _, entry := range c.Env {
		if variable, value, _ := strings.Cut(entry, "="); value != "" && variable != "PATH" && !namesOutput(variable, value) {
			named = append(append(named, value), filepath.SplitList(value)...)
		}
	}
	for _, s := range c.config {
		if mayName(s) {
			named = append(named, string(s.Text))
		}
	}
	return slices.ContainsFunc(named, func(text string) bool { return slices.ContainsFunc(r.spellings(text), is) })
}

// PathsNamedBy returns the absolute paths that a provider might open for a string in a call.
func (c *Context) PathsNamedBy(s protocol.String) (paths []string) {
	if mayName(s) {
		for _, name := range c.reader.spellings(string(s.Text)) {
			paths = append(paths, filepath.Clean(c.reader.caller.Path(name)))
		}
	}
	return paths
}

// SettingsThatName returns the variables, and the attributes of the provider block, whose value is a file's name.
func (c *Context) SettingsThatName(path string) (variables, attributes []string) {
	for _, entry := range c.Env {
		variable, value, _ := strings.Cut(entry, "=")
		if slices.Contains(c.PathsNamedBy(protocol.String{Text: []byte(value)}), path) {
			variables = append(variables, variable)
		}
	}
	for _, s := range c.config {
		if attribute, _, _ := strings.Cut(s.Attribute(), "."); !s.IsKey && slices.Contains(c.PathsNamedBy(s), path) {
			attributes = append(attributes, attribute) // deeper names may be the user's data
		}
	}
	return variables, attributes
}
