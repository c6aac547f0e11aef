package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/workspace"
)

// lockFile is the user's.
type lockFile struct {
	path string
	// original and entries are as init found them.
	original []byte
	entries  []workspace.LockEntry
	// header is what the CLI begins the file with.
	header []byte
	// chosen are the new entries of the providers that tfpool supplies.
	chosen []workspace.LockEntry
}

func find(entries []workspace.LockEntry, address string) (_ workspace.LockEntry, found bool) {
	if i := slices.IndexFunc(entries, func(e workspace.LockEntry) bool { return e.Address == address }); i >= 0 {
		return entries[i], true
	}
	return workspace.LockEntry{}, false
}

// changes reports whether a plain init would write the file for the sake of the chosen entries.
func (l *lockFile) changes() bool {
	return slices.ContainsFunc(l.chosen, func(e workspace.LockEntry) bool {
		old, _ := find(l.entries, e.Address)
		return !e.Pins(old)
	})
}

// differs also counts new constraints, which the CLI records only if it writes the file anyway.
func (l *lockFile) differs() bool {
	return l.changes() || slices.ContainsFunc(l.chosen, func(e workspace.LockEntry) bool {
		old, _ := find(l.entries, e.Address)
		return e.Constraints != old.Constraints
	})
}

// write merges the chosen entries into the file as the user's init has left it, and reports whether either has changed it.
//
// The other entries are for providers that only the state needs, which has no constraints. The CLI
// drops those when it writes the file, except for the providers that keepsConstraints names.
func (l *lockFile) write(keepsConstraints func(address string) bool) (written bool, err error) {
	now, err := safefile.Read(l.path, workspace.MaxLockFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if written = l.changes() || !bytes.Equal(now, l.original); !written || !l.differs() {
		return written, nil
	}
	kept, err := workspace.ParseLockFile(l.path, now)
	if err != nil {
		return false, err
	}
	entries := slices.Clone(l.chosen)
	for _, e := range kept {
		if !keepsConstraints(e.Address) {
			e.Constraints = ""
		}
		if _, chosen := find(l.chosen, e.Address); !chosen {
			entries = append(entries, e)
		}
	}
	if err := safefile.Replace(l.path, workspace.FormatLockFile(l.header, entries), 0o644); err != nil {
		return false, fmt.Errorf("the lock file cannot be written: %w: correct that, and run init again", err)
	}
	return true, nil
}
