package catalog

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/safefile"
)

// Program is what the backends of one provider are started from.
type Program interface {
	// Current returns what a backend that is started now would run.
	Current() (*Build, error)
	// Locate returns the file to start.
	Locate() (*Executable, error)
	// Borrowed reports whether that file belongs to a workspace. It waits for a copy that is quick to make.
	Borrowed(context.Context) bool
	// Where returns a path, for messages.
	Where() string
}

// Executable is a Program at a path, whose contents may be replaced while it is served.
type Executable struct {
	Path   string
	hasher *Hasher

	mu    sync.Mutex
	stamp safefile.Stamp
	build *Build
}

// Locate returns the file itself.
func (f *Executable) Locate() (*Executable, error) { return f, nil }

// Borrowed is false, since no init writes to the file.
func (*Executable) Borrowed(context.Context) bool { return false }

// Where returns Path.
func (f *Executable) Where() string { return f.Path }

// Build is one version of an Executable's contents.
type Build struct {
	Digest string
	// ID adds the file's name to Digest, since a program can act by the name that it is run under.
	ID string
	// Compiled is false for a script. Its digest does not cover what it launches, so nothing of it is kept on disk.
	Compiled bool

	overclaims     bool
	schemaOptional atomic.Bool
}

// OpenExecutable checks that path names a program.
func OpenExecutable(path string) (*Executable, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q does not exist: name the terraform-provider-* file, which init puts under .terraform/providers", path)
	case err != nil:
		return nil, fmt.Errorf("%w: name a file that this user can reach", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is not a regular file: name the terraform-provider-* file itself", path)
	}
	if _, err := exec.LookPath(path); err != nil {
		return nil, fmt.Errorf("%q is not executable: run chmod +x on it, or move it off a noexec mount", path)
	}
	return &Executable{Path: path}, nil
}

// Open returns the Program at a path.
func (h *Hasher) Open(path string) (*Executable, error) {
	f, err := OpenExecutable(path)
	if err == nil {
		f.hasher = h
	}
	return f, err
}

// openUnchanging returns an Executable that fails once its file differs from stamp.
func openUnchanging(path string, stamp safefile.Stamp, build *Build) *Executable {
	return &Executable{Path: path, stamp: stamp, build: build}
}

func newBuild(path, digest string) *Build {
	build := &Build{Digest: digest, ID: digest + " " + filepath.Base(path)}
	if file, _, err := safefile.Open(path, math.MaxInt64); err == nil {
		defer func() { _ = file.Close() }()
		magic := make([]byte, len(elf.ELFMAG))
		_, _ = file.ReadAt(magic, 0)
		build.Compiled, build.overclaims = string(magic) == elf.ELFMAG, overclaims(file)
	}
	return build
}

// Intact reports whether the file can still be served.
func (f *Executable) Intact() bool {
	_, err := f.Current()
	return err == nil
}

// Is reports whether path leads to the same file.
func (f *Executable) Is(path string) bool {
	ours, ourErr := os.Stat(f.Path)
	theirs, theirErr := os.Stat(path)
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

// Current returns what the file holds now. It reads the file only after a
// write, and returns the same Build for as long as the bytes are the same.
func (f *Executable) Current() (*Build, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := os.Stat(f.Path)
	if err != nil {
		return nil, err
	}
	stamp := safefile.StampOf(info)
	if f.build != nil && stamp == f.stamp {
		return f.build, nil
	}
	if f.hasher == nil {
		return nil, errors.New("it has changed since it was checked")
	}
	digest, _, _, err := f.hasher.digestOf(f.Path, stamp)
	if err != nil {
		return nil, err
	}
	if f.build == nil || digest != f.build.Digest {
		f.build = newBuild(f.Path, digest)
	}
	f.stamp = stamp
	return f.build, nil
}

// overclaims finds the one framework release that needs the schema call although it says otherwise.
func overclaims(file io.ReaderAt) bool {
	info, err := buildinfo.Read(file)
	return err == nil && slices.ContainsFunc(info.Deps, func(module *debug.Module) bool {
		return module.Path == "github.com/hashicorp/terraform-plugin-framework" && module.Version == "v1.4.0"
	})
}

// NoteSchemaOptional records what the build's schema says of itself.
func (b *Build) NoteSchemaOptional(optional bool) { b.schemaOptional.Store(optional && !b.overclaims) }

// NeedsSchemaCall reports whether a new process may fail until it is asked for its schema.
func (b *Build) NeedsSchemaCall() bool { return !b.schemaOptional.Load() }
