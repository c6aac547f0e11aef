package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/safefile"
)

// copyDir holds the copies of packages. It may lie outside the daemon's own
// directory, which is often in memory or on a noexec mount.
type copyDir struct {
	dir     *rundir.Dir
	name    string
	parents []string // best first
}

// newCopyDir returns an empty copyDir. It is in parent, if that is set.
func newCopyDir(d *rundir.Dir, parent string) *copyDir {
	sum := sha256.Sum256([]byte(d.Path))
	a := &copyDir{dir: d, name: fmt.Sprintf("tfpool-packages-%x", sum[:6]), parents: []string{parent}}
	if parent == "" {
		var onDisk, inMemory []string
		for _, candidate := range []string{d.Path, "/var/tmp", os.TempDir()} {
			if memory, runsPrograms := mountOf(candidate); runsPrograms && memory {
				inMemory = append(inMemory, candidate)
			} else if runsPrograms {
				onDisk = append(onDisk, candidate)
			}
		}
		a.parents = slices.Concat(onDisk, inMemory)
	}
	a.Remove() // what a killed daemon has left
	return a
}

// NewDir makes an empty directory that only this user can reach.
func (a *copyDir) NewDir() (string, error) {
	err := errors.New("every place forbids programs")
	for _, parent := range a.parents {
		path := filepath.Join(parent, a.name)
		if err = os.MkdirAll(path, 0o700); err != nil {
			continue
		}
		if !keepsOthersOut(parent) {
			_ = os.Remove(path)
			err = fmt.Errorf("another user could replace what is in %q", parent)
			continue
		}
		if isPrivateDir(path) {
			return os.MkdirTemp(path, "")
		}
		err = fmt.Errorf("%q is someone else's", path)
	}
	return "", fmt.Errorf("there is no place for a copy of the package: %w: set package-dir", err)
}

// Remove deletes the copyDir and all in it.
func (a *copyDir) Remove() {
	for _, parent := range a.parents {
		if path := filepath.Join(parent, a.name); isPrivateDir(path) && a.dir.StillOurs() {
			_ = os.RemoveAll(path)
		} else {
			_ = os.Remove(path) // if it is empty
		}
	}
}

func isPrivateDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeDir && safefile.Owner(info) == os.Geteuid() && info.Mode().Perm() == 0o700
}

// keepsOthersOut reports whether only this user and root can rename what this user puts into a directory.
func keepsOthersOut(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && (safefile.Owner(info) == os.Geteuid() || safefile.Owner(info) == 0) &&
		(info.Mode().Perm()&0o002 == 0 || info.Mode()&fs.ModeSticky != 0)
}
