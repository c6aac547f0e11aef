package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrTooLarge reports a package that the own store could not hold even if it were empty.
var ErrTooLarge = errors.New("the package is larger than max-store")

// abandonedAfter is longer than any copy takes.
const abandonedAfter = time.Hour

// Usage describes the own store.
type Usage struct {
	Dir      string `json:"dir"`
	Packages int    `json:"packages"`
	Bytes    int64  `json:"bytes"`
	MaxBytes int64  `json:"max_bytes"`
}

// Usage adds up the packages.
func (s *Store) Usage() Usage {
	usage := Usage{Dir: s.dir, MaxBytes: s.limit}
	for _, p := range s.list() {
		usage.Packages, usage.Bytes = usage.Packages+1, usage.Bytes+p.size
	}
	return usage
}

type stored struct {
	dir  string
	size int64
	used time.Time
}

// list has the most recently used first. It includes what killed runs have left.
func (s *Store) list() (all []stored) {
	names, _ := fs.Glob(os.DirFS(s.dir), "*/*/*/*/*")
	for _, name := range names {
		p := stored{dir: filepath.Join(s.dir, name)}
		info, err := os.Lstat(p.dir)
		if err != nil || !info.IsDir() || strings.HasPrefix(info.Name(), ".") && time.Since(info.ModTime()) < abandonedAfter {
			continue
		}
		p.used = info.ModTime()
		_ = filepath.WalkDir(p.dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					p.size += info.Size()
				}
			}
			return nil
		})
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b stored) int { return b.used.Compare(a.used) })
	return all
}

// Shrink removes the least recently used packages, until the rest is within the limit. Workspaces have files of their own, so none breaks.
func (s *Store) Shrink() { s.shrinkTo(s.limit) }

func (s *Store) shrinkTo(limit int64) {
	if s.IsPluginCache() {
		return
	}
	var size int64
	for _, p := range s.list() {
		if size += p.size; size > limit {
			_ = os.RemoveAll(p.dir) // a run that finds a part of it sees that the hash is wrong
			_ = os.Remove(filepath.Dir(p.dir))
		}
	}
}
