package key

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/safefile"
)

// portableUmask is fixed because no key holds it.
const portableUmask = 0o077

// Hasher makes keys under a random secret, so a key reveals nothing. Its scope
// is part of every key.
type Hasher struct {
	secret string
	scope  []string
}

// NewHasher returns a Hasher with a new secret.
func NewHasher() Hasher { return Hasher{secret: rand.Text()} }

// Within returns a Hasher whose keys equal only those of the same scope.
func (h Hasher) Within(scope ...string) Hasher {
	h.scope = append(h.scope[:len(h.scope):len(h.scope)], scope...)
	return h
}

// Blank is the key of unconfigured backends in a context.
func (h Hasher) Blank(c *Context) string {
	s := h.begin("blank")
	s.context(c)
	s.files(c.copies())
	return s.end()
}

// Configured is the key of backends that got a Configure request in a context.
func (h Hasher) Configured(c *Context, request []byte) string {
	s := h.begin("configured")
	s.context(c)
	s.files(c.requested)
	s.strings(c.trustedAuthorities()...)
	s.bytes(request)
	return s.end()
}

// Group names the backends that were configured with one provider block. It is the same in
// every process, so that a run's own proxy can report a write to the daemon. It is never shown or stored.
func Group(source reattach.Source, block []byte) string {
	return Hasher{}.Within(string(source)).Of(block)
}

// Of is the key of some bytes, whatever the context.
func (h Hasher) Of(data []byte) string {
	s := h.begin("bytes")
	s.bytes(data)
	return s.end()
}

// Spec says how to start a backend that matches the context's keys.
func (c *Context) Spec(path string) process.Spec {
	if c.Width == Pinned {
		return process.Spec{Path: path, Env: c.Env, Dir: c.reader.caller.Dir, DirInfo: c.reader.caller.DirInfo, Umask: c.reader.caller.Umask}
	}
	spec := process.Spec{Path: path, Env: c.Env, Umask: portableUmask, Files: map[string]rundir.File{}}
	for _, f := range c.copies() {
		spec.Files[filepath.Clean(f.name)] = rundir.File{Contents: f.contents, Mode: f.mode}
	}
	return spec
}

// sum writes each item's length first, so that no two inputs run together.
type sum struct{ hash hash.Hash }

func (h Hasher) begin(purpose string) sum {
	s := sum{hmac.New(sha256.New, []byte(h.secret))}
	s.strings(purpose)
	s.strings(h.scope...)
	return s
}

func (s sum) count(n int) { s.hash.Write(binary.AppendUvarint(nil, uint64(n))) }

func (s sum) bytes(data []byte) {
	s.count(len(data))
	s.hash.Write(data)
}

func (s sum) strings(items ...string) {
	s.count(len(items))
	for _, item := range items {
		s.bytes([]byte(item))
	}
}

func (s sum) files(files []file) {
	s.count(len(files))
	for _, f := range files {
		s.strings(f.name)
		s.count(int(f.kind))
		s.count(int(f.mode)) // some providers refuse a token file that others can read
		s.bytes(f.digest[:])
		if f.kind == largeFile {
			s.strings(fmt.Sprint(f.stamp))
		}
	}
}

func digestOf(items ...string) []byte {
	s := sum{sha256.New()}
	s.strings(items...)
	return s.hash.Sum(nil)
}

func (s sum) context(c *Context) {
	s.bytes(c.envDigest())
	s.files(c.inherited)
	s.directory(c)
}

func (s sum) directory(c *Context) {
	s.count(int(c.Width))
	if from := c.reader.caller; c.Width == Pinned {
		dir := safefile.StampOf(from.DirInfo)
		s.strings(from.Dir, fmt.Sprint(dir.Device, dir.Inode, from.Umask))
	}
}

func (s sum) end() string { return hex.EncodeToString(s.hash.Sum(nil)[:16]) }
