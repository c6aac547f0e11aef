// Package key works out which backends may serve a call: what such a backend
// must be started in, and the hash of that.
package key

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/safefile"
)

// Width says how much of the caller's surroundings a key holds.
type Width int

const (
	// Portable keys leave out the directory and, under a built-in profile, per-run noise.
	Portable Width = iota
	// Pinned keys hold the directory, the umask and nearly all variables.
	Pinned
)

func (w Width) String() string {
	if w == Portable {
		return "portable"
	}
	return "pinned"
}

// Reader looks at one caller's files. It reads each once, so make a new Reader
// for a fresh look.
type Reader struct {
	caller  *caller.Caller
	profile *profile.Profile
	// dir is the caller's.
	dir *safefile.Listing
	// knowsNoise is set if the provider is known to read no per-run variable, which only a built-in profile can say.
	knowsNoise bool

	mu   sync.Mutex
	seen map[string]file
	// unconfigured holds the context of each width that has no provider configuration.
	unconfigured [2]*Context
	forSchema    *Context
}

// NewReader returns a Reader that has seen nothing yet.
func NewReader(c *caller.Caller, source reattach.Source, p *profile.Profile) *Reader {
	return &Reader{caller: c, profile: p, dir: safefile.NewListing(c.Dir), knowsNoise: profile.IsPortableAsShipped(source), seen: map[string]file{}}
}

// Close lets go of the directory, which a check of a call's strings keeps open. The Reader and its contexts stay usable.
func (r *Reader) Close() { r.dir.Close() }

// Context is a backend's environment, directory and identity files. It does not change once read.
type Context struct {
	Width Width
	// Env is exactly what was hashed.
	Env environ.Environ
	// Helper is set if the identity may come from a program, an agent or a file that was not hashed.
	Helper bool
	// NoLogin is set if the profile lists ways to give credentials outright, and none is in use.
	NoLogin bool
	// LacksFile is set if one of the profile's required files is missing.
	LacksFile bool
	// PrivateSetting is set if one of the profile's private settings is in use.
	PrivateSetting bool
	// Opaque is set if a pipe is named, so that nothing may be shared or remembered.
	Opaque bool
	// Descriptor is the name of one of the caller's open files, if one is named.
	Descriptor string

	reader *Reader
	config []protocol.String
	// Files that the profile or a variable names, and that the request does.
	inherited, requested []file
	needsDirectory       bool
	// section is the part of an INI file that holds the credentials, or "" if the profile knows no sections.
	section string
	// arguments are the files that a call before Configure names. They are no identity.
	arguments []file
	// envDigest and replyEnv stand for Env in keys, so that it is hashed once and not for each call.
	envDigest func() []byte
	replyEnv  [2]func() (digest []byte, local bool)
}

// Read returns the widest safe context, no wider than width, for a provider
// configuration. Without one, config is nil.
func (r *Reader) Read(width Width, config []protocol.String) *Context {
	if width == Portable && r.profile.Portable {
		if c := r.read(Portable, config); !c.needsDirectory {
			return c
		}
	}
	return r.read(Pinned, config)
}

// ReadForCall returns the context for a call that comes before Configure and
// does not carry the provider's configuration.
func (r *Reader) ReadForCall(width Width, typeName string, arguments []protocol.String) *Context {
	c := r.Read(width, nil)
	if c.Width == Portable && c.NeedsDirectory(typeName, arguments) {
		c = r.Read(Pinned, nil)
	}
	for _, s := range arguments {
		if mayName(s) {
			for _, name := range r.spellings(string(s.Text)) {
				c.arguments = c.add(c.arguments, r.lookAtArgument(name))
			}
		}
	}
	return c
}

func (r *Reader) read(width Width, config []protocol.String) *Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if config != nil {
		return r.readLocked(width, config, r.knowsNoise)
	}
	if r.unconfigured[width] == nil {
		r.unconfigured[width] = r.readLocked(width, nil, r.knowsNoise)
	}
	return new(*r.unconfigured[width])
}

// readForSchema leaves out the per-run variables of any provider. No backend is started in the result.
func (r *Reader) readForSchema() *Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forSchema == nil {
		r.forSchema = r.readLocked(Portable, nil, true)
	}
	return new(*r.forSchema)
}

func (r *Reader) readLocked(width Width, config []protocol.String, dropsNoise bool) *Context {
	c := &Context{Width: width, Env: r.caller.Env.Without(alwaysLeftOut).Without(r.profile.IgnoredVariables), reader: r, config: config}
	c.Helper, c.PrivateSetting = c.has(r.profile.HelperSettings), c.has(r.profile.PrivateSettings)
	c.LacksFile = slices.ContainsFunc(r.profile.RequiredFiles, r.isMissing)
	c.noteLoginSettings()
	c.noteLoginFiles()
	if width == Portable && dropsNoise {
		c.Env = withoutNoise(c.Env, r.profile)
	} else if width == Portable {
		c.Env = c.Env.Without([]string{"PWD"})
	}
	c.envDigest = sync.OnceValue(func() []byte { return digestOf(c.Env...) })
	for i, listed := range []bool{false, true} {
		c.replyEnv[i] = sync.OnceValues(func() ([]byte, bool) { return c.digestForReplies(listed) })
	}
	for _, name := range r.defaultNames() {
		c.inherited = c.addIdentity(c.inherited, name, false)
	}
	for _, entry := range c.Env {
		c.addVariable(entry)
	}
	for _, dir := range filepath.SplitList(c.Env.Get(certDirVariable)) {
		c.needsDirectory = c.needsDirectory || !filepath.IsAbs(dir)
	}
	for _, s := range config {
		c.noteInline(string(s.Text))
		if !mayName(s) {
			continue
		}
		c.needsDirectory = c.needsDirectory || c.mentionsLeftOut(string(s.Text))
		c.requested = c.addNamed(c.requested, string(s.Text), slices.Contains(r.profile.RotatingAttributes, s.Attribute()))
	}
	return c
}

func (c *Context) addVariable(entry string) {
	r := c.reader
	variable, value, _ := strings.Cut(entry, "=")
	c.noteInline(value)
	if value == "" || namesOutput(variable, value) {
		return
	}
	before := len(c.inherited)
	c.inherited = c.addNamed(c.inherited, value, environ.Matches(r.profile.RotatingVariables, variable))
	// Lists such as KUBECONFIG. The directories on PATH are no identity.
	if list := filepath.SplitList(value); len(list) > 1 && variable != "PATH" {
		for _, name := range list {
			if name = r.expand(name); name != "" && r.look(name).regular() {
				c.inherited = c.addIdentity(c.inherited, name, false)
			}
		}
	}
	for i := before; i < len(c.inherited); i++ {
		c.inherited[i].variable = variable
	}
}

// addNamed adds each spelling of text. A token that rotates is the expanded one.
func (c *Context) addNamed(files []file, text string, rotates bool) []file {
	names := c.reader.spellings(text)
	for i, name := range names {
		files = c.addIdentity(files, name, rotates && i == len(names)-1)
	}
	return files
}

func (c *Context) addIdentity(files []file, name string, rotates bool) []file {
	r := c.reader
	f := r.look(name)
	f.rotates = rotates
	c.Helper = c.Helper || f.signs.helper
	if f.kind == descriptor {
		c.Descriptor, c.Opaque = name, true
	}
	// A provider reads a rotating token again, so a copy would go stale.
	if !filepath.IsAbs(name) && (rotates || !f.copyable() && r.looksLocal(name)) {
		c.needsDirectory = true
	}
	return c.add(files, f)
}

// add leaves absent names out, so absence counts by there being no entry.
func (c *Context) add(files []file, f file) []file {
	c.Opaque = c.Opaque || f.kind == pipe
	if f.kind == absent {
		return files
	}
	return append(files, f)
}

// mentionsLeftOut finds "$PWD/creds", which some providers expand themselves.
func (c *Context) mentionsLeftOut(text string) bool {
	return mentions(text, func(name string) bool { return c.Env.Get(name) != c.reader.caller.Env.Get(name) })
}

// NeedsDirectory reports whether a call might use the caller's directory.
func (c *Context) NeedsDirectory(typeName string, arguments []protocol.String) bool {
	return profile.IsDirectoryType(c.reader.profile, typeName) || slices.ContainsFunc(arguments, c.DirectoryCheck())
}

// DirectoryCheck returns a test for a string that looks like a path there, other than an identity file.
// It is for one call, since it looks at the directory once.
func (c *Context) DirectoryCheck() func(protocol.String) bool {
	var listed *safefile.Names
	var looked bool
	var absent map[string]bool // a call often has each string three times: in the prior state, the configuration and the proposed state
	return func(s protocol.String) bool {
		if !mayName(s) || s.Text[0] == '/' {
			return false
		}
		if !looked {
			listed, looked = c.reader.dir.Now(), true
		}
		if first, _, _ := bytes.Cut(s.Text, []byte("/")); !listed.MayHave(first) || absent[string(s.Text)] {
			return false
		}
		name := string(s.Text)
		if c.reader.looksLocal(name) && !slices.ContainsFunc(c.copies(), func(f file) bool { return f.name == name }) {
			return true
		}
		if absent == nil {
			absent = map[string]bool{}
		}
		absent[name] = true
		return false
	}
}

// MayCreateInDirectory reports a relative name in an attribute such as "filename" or
// "output_path". A write may create that file, so its absence proves nothing.
func MayCreateInDirectory(s protocol.String) bool {
	if s.IsKey || !mayName(s) || filepath.IsAbs(string(s.Text)) {
		return false
	}
	return SoundsLikePath(s.Attribute())
}

// SoundsLikePath reports whether an attribute's name suggests that its value is a path.
func SoundsLikePath(attribute string) bool {
	words := strings.FieldsFunc(attribute, func(r rune) bool { return r == '_' || r == '.' })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(pathWords, word) })
}

var pathWords = []string{"file", "files", "filename", "filepath", "path", "paths", "dir", "directory"}

func (c *Context) files() []file { return slices.Concat(c.inherited, c.requested) }

func (c *Context) copies() []file {
	if c.Width == Pinned {
		return nil
	}
	return slices.DeleteFunc(c.files(), func(f file) bool { return !f.copyable() })
}
