package catalog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/sync/singleflight"

	"github.com/tfpool/tfpool/internal/safefile"
)

// The limits of one package. The largest known is a third of MaxPackageSize.
const (
	MaxPackageSize  = 4 << 30
	MaxPackageFiles = 10000
)

// stampTick is how long two writes can share a time stamp.
const stampTick = 20 * time.Millisecond

var errChanging = errors.New("the package changed while it was read")

// Package is a directory as it was when it was hashed.
type Package struct {
	// Hash is in the lock file's "h1:" form.
	Hash  string
	dir   string
	files []file
}

type file struct {
	name  string
	mode  fs.FileMode
	stamp safefile.Stamp
}

// Hasher reads each unchanged package once.
type Hasher struct {
	known   *lru.Cache[string, string]
	flights singleflight.Group
}

// NewHasher returns a Hasher that knows no package yet.
func NewHasher() *Hasher {
	known, _ := lru.New[string, string](1 << 15) // only a size below one is an error
	return &Hasher{known: known}
}

// Verify hashes a package, and checks it against a lock entry's hashes as the CLI does.
func (h *Hasher) Verify(dir string, allowed []string) (*Package, error) {
	p := &Package{dir: dir}
	var err error
	if p.files, err = list(dir); err != nil {
		return nil, err
	}
	stamps := fmt.Sprintf("%v", p.files)
	_, err, _ = h.flights.Do(stamps, func() (any, error) {
		if h.known.Contains(stamps) {
			return nil, nil
		}
		hash, err := p.hash()
		if err == nil {
			h.known.Add(stamps, hash)
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	p.Hash, _ = h.known.Get(stamps)
	checkable := slices.ContainsFunc(allowed, func(hash string) bool { return strings.HasPrefix(hash, "h1:") || strings.HasPrefix(hash, "zh:") })
	if p.Hash == "" || checkable && !slices.Contains(allowed, p.Hash) {
		return nil, fmt.Errorf("the package in %s matches none of the lock file's hashes", dir)
	}
	return p, nil
}

func (p *Package) hash() (string, error) {
	var names []string
	for _, f := range p.files {
		names = append(names, f.name)
		time.Sleep(min(stampTick, stampTick-time.Since(time.Unix(0, f.stamp.Changed)))) // so that any later write shows
	}
	hash, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) {
		opened, _, err := safefile.Open(filepath.Join(p.dir, name), MaxPackageSize)
		return opened, err
	})
	return hash, errors.Join(err, p.checkUnchanged())
}

func (p *Package) checkUnchanged() error {
	if now, err := list(p.dir); err != nil || !slices.Equal(now, p.files) {
		return errChanging
	}
	return nil
}

func list(dir string) (files []file, err error) {
	var size int64
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if size += info.Size(); size > MaxPackageSize || len(files) == MaxPackageFiles {
			return fmt.Errorf("it is over the size limit of 4 GiB in %d files", MaxPackageFiles)
		}
		files = append(files, file{name: name, mode: info.Mode(), stamp: safefile.StampOf(info)})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the package in %s: %w", dir, err)
	}
	return files, nil
}
