// Package store keeps unpacked provider packages for init: in the user's plugin cache if there is
// one, and otherwise in a directory of tfpool's own.
//
// Both have a directory for each provider and version. In a plugin cache, the package is named after its
// platform, as the CLI has it. In the own store it is named after its hash, since two sources can
// give one version different contents.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/workspace"
)

// format names the own store's directory, so that a store of another format is never read.
const format = "store-v1"

// maxLockWait is more than the slowest copy takes.
const maxLockWait = 10 * time.Minute

// Store is safe for use by many processes at once.
type Store struct {
	dir    string
	hasher *catalog.Hasher
	// limit is 0 for a plugin cache, from which nothing is ever removed.
	limit int64
}

// Own returns the store in tfpool's cache directory, which holds at most limit bytes.
func Own(cacheDir string, limit int64, hasher *catalog.Hasher) *Store {
	return &Store{dir: filepath.Join(cacheDir, format), hasher: hasher, limit: limit}
}

// PluginCache returns the store that is the user's plugin cache.
func PluginCache(dir string, hasher *catalog.Hasher) *Store { return &Store{dir: dir, hasher: hasher} }

// IsPluginCache reports whether workspaces link to the store's packages. Otherwise they get files of their own.
func (s *Store) IsPluginCache() bool { return s.limit == 0 }

// Dir returns the store's directory.
func (s *Store) Dir() string { return s.dir }

// ID names a package. A plugin cache has one package for each version, and ignores Hash.
type ID struct{ Address, Version, Hash string }

// Path returns a package's directory.
func (s *Store) Path(id ID) string {
	name := workspace.Platform
	if !s.IsPluginCache() {
		name = fmt.Sprintf("%.12x", sha256.Sum256([]byte(id.Hash)))
	}
	return filepath.Join(s.dir, id.Address, id.Version, name)
}

// Versions lists those of a provider that the store may have.
func (s *Store) Versions(address string) (versions []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, address))
	for _, entry := range entries {
		versions = append(versions, entry.Name())
	}
	return versions
}

// Has reports whether a package's directory is there, whatever it holds.
func (s *Store) Has(id ID) bool {
	_, err := os.Stat(s.Path(id))
	return err == nil
}

// Find returns a package if it is there and whole, or nil. With no Hash, any contents will do.
func (s *Store) Find(id ID) *catalog.Package {
	found := Check(s.hasher, s.Path(id), id)
	if found != nil && !s.IsPluginCache() {
		_ = os.Chtimes(s.Path(id), time.Time{}, time.Now()) // the time says which packages are in use
	}
	return found
}

// Check is Find for any directory.
func Check(hasher *catalog.Hasher, dir string, id ID) *catalog.Package {
	program, err := workspace.Provider{Address: id.Address, Dir: dir}.Executable()
	if err != nil {
		return nil
	}
	found, err := hasher.Verify(dir, []string{id.Hash})
	if info, statErr := os.Stat(filepath.Join(dir, program)); err != nil || statErr != nil || info.Mode()&0o111 == 0 { // no hash covers the mode
		return nil
	}
	return found
}

// Lock keeps other runs from adding packages of some providers, until unlock is called. A store
// that cannot be locked before ctx ends is used all the same: a package may then be downloaded more than once.
func (s *Store) Lock(ctx context.Context, addresses []string) (unlock func()) {
	var held []*os.File
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) { // one order, so no two runs wait for each other
		dir := filepath.Join(s.dir, address)
		_ = os.MkdirAll(dir, 0o755) // Open fails too
		if file, err := os.Open(dir); err == nil {
			safefile.Lock(ctx, file)
			held = append(held, file)
		}
	}
	return func() {
		for _, file := range held {
			_ = file.Close()
		}
		held = nil
	}
}

// Add takes a package that was verified in the directory from, which may be gone afterwards.
// An equal package in the store is left as it is.
func (s *Store) Add(ctx context.Context, id ID, verified *catalog.Package, from string) error {
	if s.Find(id) != nil {
		return nil
	}
	if !s.IsPluginCache() {
		if verified.Size() > s.limit {
			return ErrTooLarge
		}
		s.shrinkTo(s.limit - verified.Size())
	}
	return Place(s.Path(id), func(staged string) error {
		if !s.IsPluginCache() || os.Rename(from, staged) != nil { // the own store takes links, so from stays usable if it drops them
			return s.hasher.Duplicate(ctx, verified, staged)
		}
		return nil
	})
}

// AddLink makes a plugin cache's package a link to an unpacked mirror, as the CLI does.
func (s *Store) AddLink(id ID, target string) error {
	if s.Find(id) != nil {
		return nil
	}
	return Place(s.Path(id), func(staged string) error { return os.Symlink(target, staged) })
}

// Place has fill make a package or a link beside dir, and renames that over dir. So nobody sees half of a package.
func Place(dir string, fill func(staged string) error) error {
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	// The lock makes the two names below this run's, so what a killed run has left under them can go.
	lock, err := os.Open(parent)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	patience, cancel := context.WithTimeout(context.Background(), maxLockWait)
	defer cancel()
	safefile.Lock(patience, lock)

	staged, replaced := filepath.Join(parent, ".new"), filepath.Join(parent, ".old")
	sweep := func() error { return cmp.Or(os.RemoveAll(staged), os.RemoveAll(replaced)) }
	defer func() { _ = sweep() }()
	if err := sweep(); err != nil {
		return err
	}
	if err := fill(staged); err != nil || os.Rename(staged, dir) == nil {
		return err
	}
	return cmp.Or(os.Rename(dir, replaced), os.Rename(staged, dir))
}
