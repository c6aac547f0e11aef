//go:build !linux

package safefile

import "io/fs"

// StampOf takes the stamp from the result of a Stat.
func StampOf(info fs.FileInfo) Stamp {
	return Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

// Writable assumes the worst.
func Writable(string) bool { return true }
