package key

import "slices"

// Changed returns the name of an identity file that has appeared, gone or got
// other contents since the context was read, or "".
func (c *Context) Changed() string {
	return c.firstDifference(func(then, now file) bool { return then.sameIdentity(now) })
}

// Touched reports whether a file that a backend reads in place was written at
// all. Even a rewrite with the same bytes leaves it empty for a moment.
func (c *Context) Touched() bool {
	return c.firstDifference(func(then, now file) bool {
		return c.Width == Portable && then.copyable() || then.sameIdentity(now) && then.stamp == now.stamp
	}) != ""
}

func (c *Context) firstDifference(same func(then, now file) bool) string {
	then := c.files()
	now := NewReader(c.reader.caller, c.reader.profile).read(c.Width, c.config).files()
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
