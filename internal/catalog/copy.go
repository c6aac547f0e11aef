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

	"github.com/tfpool/tfpool/internal/safefile"
)

// CopyTo fills an empty directory with exactly the bytes that were hashed.
func (p *Package) CopyTo(ctx context.Context, dir string) error {
	for _, f := range p.files {
		if err := copyFile(ctx, filepath.Join(p.dir, f.name), filepath.Join(dir, f.name), f.mode.Perm()&0o500); err != nil {
			return fmt.Errorf("the package cannot be copied: %w: make room, or set package-dir", err)
		}
	}
	awaitForks()
	return p.checkUnchanged()
}

func copyFile(ctx context.Context, from, to string, mode os.FileMode) error {
	source, _, err := safefile.Open(from, MaxPackageSize)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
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
	return errors.Join(err, target.Chmod(mode|0o400), target.Close())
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
