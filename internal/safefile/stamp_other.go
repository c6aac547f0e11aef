//go:build !linux

package safefile

import (
	"io/fs"
	"os"
)

// StampOf takes the stamp from the result of a Stat.
func StampOf(info fs.FileInfo) Stamp {
	return Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

// Writable always reports true, which is the cautious answer.
func Writable(string) bool { return true }

// Owner returns the user id that owns a file.
func Owner(fs.FileInfo) int { return os.Geteuid() }

// HasOtherNames is false here, where init links nothing.
func HasOtherNames(fs.FileInfo) bool { return false }
