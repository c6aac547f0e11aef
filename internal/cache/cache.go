// Package cache keeps what is slow to find out on disk, for every tfpool process of a
// user. It is only a cache: whatever is wrong with it costs time, and never a result.
package cache

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

// The limits of one directory. Before either is reached, the least recently used entries go.
const (
	MaxSize    = 256 << 20
	MaxEntries = 10000
)

const (
	// format names the subdirectory, so that entries of another format are never read.
	format = "v1"
	// An entry is a checksum of its key and value, followed by the value.
	checksumSize = 4
)

// Cache is safe for concurrent use, by many processes too. A nil Cache holds nothing.
type Cache struct{ dirs []string }

// Open returns a Cache that reads all of dirs, and writes to the first that allows it.
func Open(dirs ...string) *Cache {
	c := &Cache{}
	for _, dir := range dirs {
		if dir != "" && !slices.Contains(c.dirs, filepath.Join(dir, format)) {
			c.dirs = append(c.dirs, filepath.Join(dir, format))
		}
	}
	return c
}

// Get returns what Put stored under a key.
func (c *Cache) Get(key Key) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	for i, dir := range slices.Backward(c.dirs) {
		path := filepath.Join(dir, string(key))
		if value, ok := read(path, key); ok && !isForgotten(path, c.dirs[i+1:]) {
			return value, true
		}
	}
	return nil, false
}

func read(path string, key Key) ([]byte, bool) {
	// Another user's entry could make a changed package pass for a verified one.
	info, err := os.Lstat(path)
	if err != nil || safefile.Owner(info) != os.Geteuid() && safefile.Owner(info) != 0 {
		return nil, false
	}
	entry, err := safefile.Read(path, MaxSize)
	if err != nil {
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > time.Hour {
		_ = os.Chtimes(path, now, now) // the time says which entries are in use
	}
	return decode(key, entry)
}

func checksum(key Key, value []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum([]byte(key), table), table, value)
}

func decode(key Key, entry []byte) ([]byte, bool) {
	if len(entry) < checksumSize || binary.BigEndian.Uint32(entry) != checksum(key, entry[checksumSize:]) {
		return nil, false
	}
	return entry[checksumSize:], true
}

// Put stores a value, if there is anywhere to put it. The value must hold no secret.
func (c *Cache) Put(key Key, value []byte) {
	if c == nil || len(value) > MaxSize/2 {
		return
	}
	for _, dir := range c.dirs {
		if write(dir, key, value) == nil {
			noteWritten(dir, len(value))
			return
		}
	}
}

// write renames a whole entry into place, so that no reader sees a part of one.
func write(dir string, key Key, value []byte) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, newPrefix)
	if err != nil {
		return err
	}
	_, headErr := file.Write(binary.BigEndian.AppendUint32(nil, checksum(key, value)))
	_, bodyErr := file.Write(value)
	if err = errors.Join(headErr, bodyErr, file.Chmod(key.mode()), file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, string(key)))
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// makeDir keeps other users out. They know the boot id, so the name of a local entry would let them test a guess.
func makeDir(dir string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700))
}

// CheckWritable returns an error unless entries can be stored in dir. If it has to make the
// directory, it lets other users read it, since an image is built by one user and run by another.
func CheckWritable(dir string) error {
	dir = filepath.Join(dir, format)
	_ = os.MkdirAll(dir, 0o755) // the write says what is wrong
	key := PublicKey(nil)
	return errors.Join(write(dir, key, nil), os.RemoveAll(filepath.Join(dir, string(key))))
}
