package safefile

import (
	"io/fs"
	"syscall"
)

// StampOf takes the stamp from the result of a Stat.
func StampOf(info fs.FileInfo) Stamp {
	stamp := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		stamp.Device, stamp.Inode, stamp.Changed = stat.Dev, stat.Ino, stat.Ctim.Nano()
	}
	return stamp
}
