package rundir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Annex is where a daemon keeps large programs. Its own directory is often in
// memory, or on a mount that runs none.
type Annex struct {
	dir     *Dir
	name    string
	parents []string // best first
}

// Annex returns an empty Annex: in parent, if that is set.
func (d *Dir) Annex(parent string) *Annex {
	sum := sha256.Sum256([]byte(d.Path))
	a := &Annex{dir: d, name: fmt.Sprintf("tfpool-packages-%x", sum[:6]), parents: []string{parent}}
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
func (a *Annex) NewDir() (string, error) {
	err := errors.New("every place forbids programs")
	for _, parent := range a.parents {
		path := filepath.Join(parent, a.name)
		if err = os.MkdirAll(path, 0o700); err != nil {
			continue
		}
		if isPrivateDir(path) {
			return os.MkdirTemp(path, "")
		}
		err = fmt.Errorf("%q is someone else's", path)
	}
	return "", fmt.Errorf("there is no place for a copy of the package: %w: set package-dir", err)
}

// Remove deletes the Annex and all in it.
func (a *Annex) Remove() {
	for _, parent := range a.parents {
		if path := filepath.Join(parent, a.name); isPrivateDir(path) && a.dir.stillOurs() {
			removeTree(path)
		} else {
			_ = os.Remove(path) // if it is empty
		}
	}
}

func isPrivateDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeDir && ownerOf(info) == os.Geteuid() && info.Mode().Perm() == 0o700
}
