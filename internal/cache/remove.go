package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"

	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// newPrefix begins the name of an entry that is being written.
	newPrefix = "new-"
	// forgotten lists the entries that Clear could not remove from the directories before this one.
	forgotten = "forgotten"
	// written grows by a byte for each entry, and one more for each markSize of it.
	written  = "written"
	markSize = 64 << 10
	// marksAllowed is how far that may grow before the directory is listed again. Pruning leaves room for so much.
	marksAllowed = 500
)

// ours matches the names of entries, and of what a killed writer has left. No other file is ever removed.
var ours = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((` + localPrefix + `)?[0-9a-f]{40}|` + newPrefix + `\d+)$`)
})

func entriesIn(dir string) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ours().MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	return files
}

// noteWritten prunes a directory only now and then, since listing a full one takes longer than a small plan.
func noteWritten(dir string, size int) {
	path := filepath.Join(dir, written)
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0); err == nil {
		_, err = file.Write(make([]byte, 1+size/markSize))
		info, statErr := file.Stat()
		if errors.Join(err, statErr, file.Close()) == nil && info.Size() <= marksAllowed {
			return
		}
	}
	_ = safefile.Replace(path, nil, 0o644) // without it, each write prunes
	files := entriesIn(dir)
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, file := range files {
		if total += file.Size(); total > MaxSize-marksAllowed*markSize || i >= MaxEntries-marksAllowed {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

// Clear forgets every entry. Those in a read-only directory stay there, and just those files are ignored from then on.
func (c *Cache) Clear() {
	if c == nil {
		return
	}
	var stuck []byte
	for _, dir := range c.dirs {
		if _ = os.Remove(filepath.Join(dir, forgotten)); len(stuck) > 0 && makeDir(dir) == nil {
			_ = safefile.Replace(filepath.Join(dir, forgotten), stuck, 0o600)
		}
		for _, file := range entriesIn(dir) {
			if err := os.Remove(filepath.Join(dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				stuck = append(stuck, lineFor(file)...)
			}
		}
	}
}

func lineFor(entry fs.FileInfo) []byte {
	return fmt.Appendln(nil, entry.Name(), entry.Size(), entry.ModTime().UnixNano())
}

func isForgotten(path string, laterDirs []string) bool {
	return slices.ContainsFunc(laterDirs, func(dir string) bool {
		list, err := safefile.Read(filepath.Join(dir, forgotten), MaxSize)
		if err != nil {
			return false
		}
		entry, err := os.Stat(path)
		return err != nil || bytes.Contains(list, lineFor(entry))
	})
}
