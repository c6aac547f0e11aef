package catalog

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/hex"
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

// Executable is a path whose contents may be replaced while it is served.
type Executable struct {
	Path string

	mu    sync.Mutex
	stamp safefile.Stamp
	build *Build
	// known is set if the digest was given, and so holds for one stamp only.
	known bool
}

// Build is one version of a Executable's contents.
type Build struct {
	Digest string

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

// openHashed is OpenExecutable for a file whose digest is known, and that must not change.
func openHashed(path, digest string) (*Executable, error) {
	f, err := OpenExecutable(path)
	if err != nil {
		return nil, err
	}
	file, info, err := safefile.Open(f.Path, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	f.known, f.stamp, f.build = true, safefile.StampOf(info), &Build{Digest: digest, overclaims: overclaims(file)}
	return f, nil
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
	file, info, err := safefile.Open(f.Path, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	stamp := safefile.StampOf(info)
	if f.build != nil && stamp == f.stamp {
		return f.build, nil
	}
	if f.known {
		return nil, errors.New("it has changed since it was checked")
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return nil, err
	}
	if digest := hex.EncodeToString(sum.Sum(nil)); f.build == nil || digest != f.build.Digest {
		f.build = &Build{Digest: digest, overclaims: overclaims(file)}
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
