package safefile

import (
	"os"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// Listing rules out names that a directory lacks, with one stat for any number of them. Few of a plan's strings name a file.
type Listing struct {
	Volume
	dir  string
	last atomic.Pointer[Names]
}

// NewListing has not read the directory yet.
func NewListing(dir string) *Listing { return &Listing{Volume: VolumeOf(dir), dir: dir} }

// Names are the lengths and first letters of a directory's entries. Case is ignored, as some file systems do.
type Names struct {
	stamp    Stamp
	initials [256]uint32
	unknown  bool
}

var unknownNames = &Names{unknown: true}

const (
	// mostListed bounds the time that a listing takes.
	mostListed = 1000
	// clockTick is above the step of the clock that dates files. A change within one step may leave a stamp as it was.
	clockTick = 50 * time.Millisecond
)

// Now returns the names that the directory has now.
func (l *Listing) Now() *Names {
	if !l.local { // another machine's change may not show in the stamp
		return unknownNames
	}
	stamp := l.Stamp(l.dir)
	if last := l.last.Load(); last != nil && last.stamp == stamp {
		return last
	}
	if wholeSeconds := stamp.Changed%int64(time.Second) == 0; wholeSeconds || time.Since(time.Unix(0, stamp.Changed)) < clockTick {
		return unknownNames
	}
	names := list(l.dir)
	names.stamp = stamp
	l.last.Store(names)
	return names
}

func list(path string) *Names {
	dir, err := os.Open(path + "/.")
	if err != nil {
		return &Names{unknown: true}
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.Readdirnames(mostListed)
	names := &Names{unknown: err != nil || len(entries) == mostListed}
	for _, entry := range append(entries, ".", "..") {
		names.unknown = names.unknown || !isASCII([]byte(entry))
		names.initials[byte(len(entry))] |= initial(entry[0])
	}
	return names
}

// MayHave is false only if the directory surely has no entry of this name, which is not empty.
func (n *Names) MayHave(name []byte) bool {
	return n.unknown || n.initials[byte(len(name))]&initial(name[0]) != 0 || !isASCII(name)
}

// initial gives a letter the same bit in either case.
func initial(letter byte) uint32 { return 1 << (letter % 32) }

// isASCII picks the names that have only one length. The others can be spelt in several ways.
func isASCII(name []byte) bool { return utf8.RuneCount(name) == len(name) }
