package safefile

import (
	"os"
	"sync"
	"time"
	"unicode/utf8"
)

// Listing rules out names that a directory lacks, with one stat for any number of them. Few of a plan's strings name a file.
type Listing struct {
	path string

	mu sync.Mutex
	// dir is nil until the first call of Now, and if the directory cannot be held.
	dir   *Held
	tried bool
	// names were read while the directory had this stamp.
	names *Names
	stamp Stamp
}

// NewListing does not look at the directory yet. Close it if Now may have been called.
func NewListing(dir string) *Listing { return &Listing{path: dir} }

// Close makes Now return nil from now on.
func (l *Listing) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tried = true; l.dir != nil {
		l.dir.Close()
		l.dir = nil
	}
}

const (
	// mostListed bounds the time that a listing takes.
	mostListed = 1000
	// clockTick is above the step of the clock that dates files. A change within one step may leave a stamp as it was.
	clockTick = 50 * time.Millisecond
)

// Now returns the names that the directory has now, or nil if it cannot be sure of them.
func (l *Listing) Now() *Names {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.tried {
		l.tried = true
		l.dir, _ = Hold(l.path)
	}
	if l.dir == nil || !l.dir.local { // another machine's change may not show in the stamp
		return nil
	}
	stamp := l.dir.Stamp()
	if stamp == l.stamp {
		return l.names
	}
	if wholeSeconds := stamp.Changed%int64(time.Second) == 0; wholeSeconds || time.Since(time.Unix(0, stamp.Changed)) < clockTick {
		return nil
	}
	l.names, l.stamp = list(l.path, stamp), stamp
	return l.names
}

func list(path string, held Stamp) *Names {
	dir, err := os.Open(path + "/.") // only a directory
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.Readdirnames(mostListed)
	if info, statErr := dir.Stat(); err != nil || statErr != nil || StampOf(info).Inode != held.Inode || len(entries) == mostListed {
		return nil
	}
	names := &Names{}
	for _, entry := range append(entries, ".", "..") {
		if !hasOneSpelling([]byte(entry)) {
			return nil
		}
		word, bit := placeOf([]byte(entry))
		names[word] |= bit
	}
	return names
}

// Names is a Bloom filter of a directory's entries. It ignores case, as some file systems do.
type Names [256]uint64

// MayHave is false only if the directory surely has no entry of this name, which is not empty.
func (n *Names) MayHave(name []byte) bool {
	word, bit := placeOf(name)
	return n == nil || n[word]&bit != 0 || !hasOneSpelling(name)
}

func placeOf(name []byte) (word byte, bit uint64) {
	const lowerCase = 0x20
	hash := uint(len(name))
	for _, at := range [...]int{0, len(name) / 3, len(name) / 2, len(name) - 1} {
		hash = hash*131 + uint(name[at]|lowerCase)
	}
	return byte(hash / 64), 1 << (hash % 64)
}

// hasOneSpelling is false for a name with a letter of several bytes. A file system may treat different such names as equal.
func hasOneSpelling(name []byte) bool { return utf8.RuneCount(name) == len(name) }
