package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Scratch is one backend's directory, for its socket and its copies of files.
type Scratch struct {
	Path string
}

// NewScratch creates an empty Scratch.
func (d *Dir) NewScratch() (*Scratch, error) {
	for {
		path := filepath.Join(d.Path, fmt.Sprintf("be-%06x", rand.IntN(1<<24)))
		if err := os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
			return &Scratch{Path: path}, err
		}
	}
}

// ReadOnlyDir makes a directory that holds only files, by their relative names.
func (s *Scratch) ReadOnlyDir(files map[string][]byte) (string, error) {
	dir := filepath.Join(s.Path, "cwd")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	for name, contents := range files {
		if !filepath.IsLocal(name) {
			return "", errors.New("a file to copy lies outside the directory")
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, contents, 0o400); err != nil {
			return "", err
		}
	}
	return dir, chmodDirs(dir, 0o500)
}

// Remove deletes the Scratch and all in it.
func (s *Scratch) Remove() { removeTree(s.Path) }

func removeTree(path string) {
	_ = chmodDirs(path, 0o700)
	_ = os.RemoveAll(path)
}

func chmodDirs(root string, mode fs.FileMode) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, mode)
	})
}
