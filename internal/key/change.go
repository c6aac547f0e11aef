package key

import "slices"

// Changed returns the name of an identity file that has appeared, gone or got
// other contents since the context was read, or "".
func (c *Context) Changed() string {
	return firstDifference(c.files(), c.again().files(), file.sameIdentity)
}

// ChangedIn returns the name of an identity file that a later context saw otherwise, or "".
func (c *Context) ChangedIn(later *Context) string {
	for _, f := range c.files() {
		if !f.sameIdentity(find(later.files(), f.name)) {
			return f.name
		}
	}
	return ""
}

// Touched reports whether a file that a backend reads in place was written at
// all. Even a rewrite with the same bytes leaves it empty for a moment.
func (c *Context) Touched() bool {
	untouched := func(then, now file) bool { return then.sameIdentity(now) && then.stamp == now.stamp }
	fresh := c.again()
	return c.differsInPlace(fresh, untouched) ||
		slices.ContainsFunc(c.arguments, func(f file) bool { return !untouched(f, fresh.reader.look(f.name)) })
}

// Drifted reports whether a backend that reads its identity late may have read another.
func (c *Context) Drifted() bool { return c.differsInPlace(c.again(), file.sameIdentity) }

func (c *Context) differsInPlace(fresh *Context, same func(then, now file) bool) bool {
	return firstDifference(c.files(), fresh.files(), func(then, now file) bool {
		return c.Width == Portable && then.copyable() || same(then, now)
	}) != ""
}

func (c *Context) again() *Context {
	return NewReader(c.reader.caller, c.reader.profile).read(c.Width, c.config)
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
