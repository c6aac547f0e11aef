package safefile

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Volume looks at files on one file system, for the checks that are made on each of a plan's calls.
//
// An ordinary system call wakes the Go scheduler's monitor thread, which costs several times as much as a stat.
// A raw one does not, but holds up the whole program if it blocks. So only a local file system gets raw ones.
type Volume struct{ local bool }

// VolumeOf returns the volume that holds a directory.
func VolumeOf(dir string) Volume {
	var mount unix.Statfs_t
	if unix.Statfs(dir, &mount) != nil {
		return Volume{}
	}
	switch mount.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return Volume{local: true}
	}
	return Volume{}
}

// Has reports whether there is anything at a path, if only a link that leads nowhere.
func (v Volume) Has(path string) bool {
	var stat unix.Stat_t
	return v.stat(path, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

// Stamp returns the stamp of what a path leads to, or the zero Stamp.
func (v Volume) Stamp(path string) Stamp {
	var stat unix.Stat_t
	if !v.stat(path, &stat, 0) {
		return Stamp{}
	}
	return Stamp{Device: stat.Dev, Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
}

func (v Volume) stat(path string, into *unix.Stat_t, flags int) (found bool) {
	name, err := unix.BytePtrFromString(path)
	if v.local && err == nil {
		workingDir := unix.AT_FDCWD
		_, _, errno := unix.RawSyscall6(unix.SYS_NEWFSTATAT, uintptr(workingDir), uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(into)), uintptr(flags), 0, 0)
		return errno == 0
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); { // FUSE and CIFS are interrupted by the runtime's signals
		err = unix.Fstatat(unix.AT_FDCWD, path, into, flags)
	}
	return err == nil
}
