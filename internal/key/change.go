package key

import (
	"os"
	"slices"

	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/safefile"
)

// IdentityChanged returns the name of one of a provider's identity files that has appeared, gone or
// got other contents since the context was read, or "". A token that rotates does not count.
func (c *Context) IdentityChanged(source reattach.Source) string {
	return firstDifference(c.identityFiles(source), c.again().identityFiles(source), file.sameIdentity)
}

// identityFiles leaves out what a key holds only because some other program's variable names it.
func (c *Context) identityFiles(source reattach.Source) []file {
	return slices.DeleteFunc(c.files(), func(f file) bool {
		return f.variable != "" && !profile.Identifies(c.reader.profile, source, f.variable, c.Helper)
	})
}

// IdentityDiffersFrom returns the name of an identity file that a later context saw
// with other contents, or "". A token that rotates does not count.
func (c *Context) IdentityDiffersFrom(source reattach.Source, later *Context) string {
	for _, f := range c.identityFiles(source) {
		if !f.sameIdentity(find(later.files(), f.name)) {
			return f.name
		}
	}
	return ""
}

// RewrittenInPlace reports whether a file that a backend reads in place, and not as a
// copy, was written at all. Even a rewrite with the same bytes leaves it empty for a moment.
func (c *Context) RewrittenInPlace() bool {
	untouched := func(then, now file) bool { return then.sameContents(now) && then.stamp == now.stamp }
	return c.differsInPlace(c.again(), untouched)
}

// NamedFileWritten reports whether a file that the context holds has been written or removed.
// It looks for no new file, so its cost does not grow with the caller's environment.
func (c *Context) NamedFileWritten() bool {
	return slices.ContainsFunc(slices.Concat(c.files(), c.arguments), func(f file) bool {
		info, err := os.Stat(c.reader.caller.Path(f.name))
		return f.regular() && (err != nil || safefile.StampOf(info) != f.stamp)
	})
}

// ChangedInPlace reports whether a file that a backend reads in place has other contents
// now. A provider that reads it at first use may then have another identity than its key says.
func (c *Context) ChangedInPlace() bool { return c.differsInPlace(c.again(), file.sameContents) }

func (c *Context) differsInPlace(fresh *Context, same func(then, now file) bool) bool {
	return firstDifference(c.files(), fresh.files(), func(then, now file) bool {
		return c.Width == Portable && then.copyable() || same(then, now)
	}) != ""
}

func (c *Context) again() *Context {
	return (&Reader{caller: c.reader.caller, profile: c.reader.profile, dir: c.reader.dir, knowsNoise: c.reader.knowsNoise, seen: map[string]file{}}).read(c.Width, c.config)
}

func firstDifference(then, now []file, same func(then, now file) bool) string {
	for _, f := range slices.Concat(then, now) {
		if !same(find(then, f.name), find(now, f.name)) {
			return f.name
		}
	}
	return ""
}

func find(files []file, name string) file {
	if i := slices.IndexFunc(files, func(f file) bool { return f.name == name }); i >= 0 {
		return files[i]
	}
	return file{name: name}
}
