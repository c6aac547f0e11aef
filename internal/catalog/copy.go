package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

// CopyTo fills an empty directory with exactly the bytes that were hashed.
func (p *Package) CopyTo(ctx context.Context, dir string) error {
	for _, f := range p.files {
		to := filepath.Join(dir, f.name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), copyFile(ctx, filepath.Join(p.dir, f.name), to, f.mode.Perm()&0o500|0o400)); err != nil {
			return fmt.Errorf("the package cannot be copied: %w: make room, or set package-dir", err)
		}
	}
	awaitForks()
	return p.checkUnchanged()
}

// Seal prepares the large files of a package that has not been hashed yet, so that Duplicate can link them.
// Small files are always copied: that is quick, and they are the ones that people overwrite.
func Seal(dir string) {
	files, _ := list(dir) // Verify reports what is wrong
	for _, f := range files {
		if f.stamp.Size > smallPackage {
			_ = safefile.Seal(filepath.Join(dir, f.name)) // it is then copied
		}
	}
}

// Linked reports whether a package shares a file with another, so that writing over it would change both.
func Linked(dir string) bool {
	files, _ := list(dir)
	return slices.ContainsFunc(files, func(f file) bool {
		info, err := os.Stat(filepath.Join(dir, f.name))
		return err == nil && safefile.HasOtherNames(info)
	})
}

// Duplicate makes dir hold the package, in files that need not be hashed again.
func (h *Hasher) Duplicate(ctx context.Context, p *Package, dir string) error {
	for _, f := range p.files {
		from, to := filepath.Join(p.dir, f.name), filepath.Join(dir, f.name)
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if f.stamp.Sealed() && os.Link(from, to) == nil {
			continue
		}
		// With the older time, even a write in the same tick of the clock changes the copy's stamp.
		if err := cmp.Or(copyFile(ctx, from, to, f.mode.Perm()), os.Chtimes(to, time.Time{}, time.Unix(0, f.stamp.Modified))); err != nil {
			return err
		}
		if f.stamp.Sealed() {
			_ = safefile.Seal(to)
		}
		info, err := os.Stat(to)
		if err = cmp.Or(err, p.checkUnchanged()); err != nil {
			return err
		}
		if known, ok := h.known.Get(f.stamp); ok {
			h.known.Add(safefile.StampOf(info), known)
			h.store(safefile.StampOf(info), known)
		}
	}
	return p.checkUnchanged()
}

func copyFile(ctx context.Context, from, to string, mode os.FileMode) error {
	source, _, err := safefile.Open(from, MaxPackageSize)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for err == nil {
		const between = 64 << 20 // bytes between looks at ctx
		_, err = io.CopyN(target, source, between)
		err = cmp.Or(ctx.Err(), err)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, target.Chmod(mode), target.Close())
}

// awaitForks outlasts any child that was forked while a copy was open for
// writing. Until that child execs, running the copy gives "text file busy".
func awaitForks() {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
}

// ReadOnly returns the package's real directory, and whether this user is unable to
// change it, as in an image. Such a package needs no copy.
func (p *Package) ReadOnly() (dir string, readOnly bool) {
	dir, err := filepath.EvalSymlinks(p.dir)
	return dir, err == nil && !safefile.Writable(dir) &&
		!slices.ContainsFunc(p.files, func(f file) bool { return safefile.Writable(filepath.Join(dir, f.name)) })
}
