package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

// Scratch is one backend's directory, for its socket and its copies of files.
type Scratch struct {
	Path string
	// copies is what MakeWorkingDir put there, or nil if it was not called.
	copies map[string]safefile.Stamp
	// untouched holds the stamps of those and of their directories, while nothing at all has happened to them.
	untouched []untouched
	// inMemory holds the contents of the copies.
	inMemory []*os.File
}

type untouched struct {
	*safefile.Held
	stamp safefile.Stamp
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

func (s *Scratch) workingDir() string { return filepath.Join(s.Path, "cwd") }

// File is a file for MakeWorkingDir to create.
type File struct {
	Contents []byte
	Mode     fs.FileMode
}

// MakeWorkingDir creates a directory that contains the given files, keyed by relative
// path. It is left writable: root could write to a read-only one anyway, and this way
// WorkingDirChanged detects a write by any user.
//
// The files hold credentials. Each is a link to a file in this process's memory, so
// nothing of them is on disk, and they vanish even if this process is killed.
func (s *Scratch) MakeWorkingDir(files map[string]File) (string, error) {
	dir := s.workingDir()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	for name, file := range files {
		if !filepath.IsLocal(name) {
			return "", errors.New("a file to copy lies outside the directory")
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		memory, err := newMemoryFile()
		if err != nil {
			return "", err
		}
		s.inMemory = append(s.inMemory, memory)
		_, err = memory.Write(file.Contents)
		target := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), memory.Fd())
		if err := errors.Join(err, memory.Chmod(file.Mode), os.Symlink(target, path)); err != nil {
			return "", err
		}
	}
	s.copies = stampsIn(dir)
	for path, stamp := range s.copies {
		if stamp == (safefile.Stamp{}) { // a directory gets an older time, so that even a change in this tick of the clock shows
			_ = os.Chtimes(path, time.Time{}, time.Now().Add(-time.Second))
		}
		held, err := safefile.Hold(path)
		if err != nil {
			return "", err
		}
		s.untouched = append(s.untouched, untouched{held, held.Stamp()})
	}
	return dir, nil
}

// WorkingDirChanged reports whether anything in the working directory has changed since
// MakeWorkingDir. It is asked after every call, so it lists a directory only if that has been touched.
func (s *Scratch) WorkingDirChanged() bool {
	for _, file := range s.untouched {
		if file.Stamp() != file.stamp {
			return !maps.Equal(s.copies, stampsIn(s.workingDir()))
		}
	}
	return false
}

func stampsIn(dir string) map[string]safefile.Stamp {
	stamps := map[string]safefile.Stamp{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			stamps[path] = safefile.Stamp{}
		} else if info, err := os.Stat(path); err == nil {
			stamps[path] = safefile.StampOf(info)
		}
		return nil
	})
	return stamps
}

// Remove deletes the Scratch and all in it.
func (s *Scratch) Remove() {
	_ = os.RemoveAll(s.Path)
	for _, memory := range s.inMemory {
		_ = memory.Close()
	}
	for _, file := range s.untouched {
		file.Close()
	}
}

// CheckRoom returns an error unless a backend's directory and socket can be made.
func (d *Dir) CheckRoom() error {
	scratch, err := d.NewScratch()
	if err == nil {
		defer scratch.Remove()
		err = errors.Join(os.Mkdir(scratch.workingDir(), 0o700), os.WriteFile(filepath.Join(scratch.Path, "socket"), nil, 0o600))
	}
	if err != nil {
		return fmt.Errorf("the daemon cannot create files in its dir: %w", err)
	}
	return nil
}
