package safefile

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// StampOf takes the stamp from the result of a Stat.
func StampOf(info fs.FileInfo) Stamp {
	stamp := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		stamp.Device, stamp.Inode, stamp.Changed = stat.Dev, stat.Ino, stat.Ctim.Nano()
	}
	if stamp.Sealed() {
		stamp.Changed = stamp.Modified
	}
	return stamp
}

// Writable reports whether this user may write a file or directory.
func Writable(path string) bool {
	err := unix.Access(path, unix.W_OK)
	return !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EROFS)
}

// Owner returns the user id that owns a file.
func Owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}

// HasOtherNames reports whether a file has more than one hard link.
func HasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}
