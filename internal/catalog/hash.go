package catalog

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/safefile"
)

// The limits of one package. The largest known is a third of MaxPackageSize.
const (
	MaxPackageSize  = 4 << 30
	MaxPackageFiles = 10000
)

var errChanging = errors.New("the package changed while it was read")

// Hashing says how a package's hash was found.
type Hashing struct {
	// Hash is in the lock file's "h1:" form.
	Hash string
	// Spared is the time that remembered digests have saved. Spent is the time that the other files took, unless they are tiny.
	Spared, Spent time.Duration
}

// Package is a directory as it was when it was hashed.
type Package struct {
	Hashing
	dir   string
	files []file
	// digests holds each file's SHA-256, by name.
	digests map[string]string
	// inMirror is set if no init writes to the package, so that a backend can stay warm on it.
	inMirror bool
}

type file struct {
	name  string
	mode  fs.FileMode
	stamp safefile.Stamp
}

// Verify hashes a package, and checks it against a lock entry's hashes as the CLI does.
func (h *Hasher) Verify(dir string, allowed []string) (_ *Package, err error) {
	p := &Package{dir: dir, digests: map[string]string{}}
	if p.files, err = list(dir); err != nil {
		return nil, err
	}
	// This is the "h1" hash of Go modules. It is made here from each file's digest, so that those can be remembered.
	listing := sha256.New()
	for _, f := range slices.SortedFunc(slices.Values(p.files), func(a, b file) int { return strings.Compare(a.name, b.name) }) {
		if strings.Contains(f.name, "\n") {
			return nil, fmt.Errorf("the package in %s has a file with a line break in its name", dir)
		}
		sum, spared, spent, err := h.digestOf(filepath.Join(dir, f.name), f.stamp)
		if err != nil {
			return nil, err
		}
		if spared > 0 {
			markUsed(filepath.Join(dir, f.name))
		} else if f.stamp.Size >= worthStoring {
			p.Spent += spent
		}
		p.digests[f.name], p.Spared = sum, p.Spared+spared
		_, _ = fmt.Fprintf(listing, "%s  %s\n", p.digests[f.name], f.name)
	}
	p.Hash = "h1:" + base64.StdEncoding.EncodeToString(listing.Sum(nil))
	checkable := slices.ContainsFunc(allowed, func(hash string) bool { return strings.HasPrefix(hash, "h1:") || strings.HasPrefix(hash, "zh:") })
	if checkable && !slices.Contains(allowed, p.Hash) {
		return nil, fmt.Errorf("the package in %s matches none of the lock file's hashes", dir)
	}
	return p, nil
}

// codeDigest identifies what runs. If the package holds only its program and documents,
// that is the program's own digest, so that it equals that of the same program given by path.
func (p *Package) codeDigest(program string) string {
	isDocument := func(name string) bool {
		return environ.Matches([]string{"LICENSE*", "LICENCE*", "README*", "CHANGELOG*", "NOTICE*"}, strings.ToUpper(name))
	}
	if slices.ContainsFunc(p.files, func(f file) bool { return f.name != program && !isDocument(f.name) }) {
		return p.Hash
	}
	return p.digests[program]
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

// markUsed moves a file's access time as the CLI's hashing would. Cleaners of plugin caches go by it.
func markUsed(path string) {
	if file, _, err := safefile.Open(path, MaxPackageSize); err == nil {
		_, _ = file.Read(make([]byte, 1))
		_ = file.Close()
	}
}

// Size is that of all the package's files.
func (p *Package) Size() (size int64) {
	for _, f := range p.files {
		size += f.stamp.Size
	}
	return size
}

// Large reports whether copying or downloading the package takes a time that people notice.
func (p *Package) Large() bool { return p.Size() > smallPackage }

// isQuick reports whether Verify would read little of a package.
func (h *Hasher) isQuick(dir string) bool {
	files, _ := list(dir)
	return !slices.ContainsFunc(files, func(f file) bool {
		_, remembered := h.disk.Get(digestKey(f.stamp))
		return f.stamp.Size > smallPackage && !remembered && !h.known.Contains(f.stamp)
	})
}
