package safefile

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Held is a file or directory that is kept open, because each of a plan's calls asks whether it has changed.
//
// An ordinary system call wakes the Go scheduler's monitor thread, which costs several times as much as the stat.
// A raw one does not, but holds up the whole program if it blocks. So only a local file system gets raw ones.
type Held struct {
	file  *os.File
	raw   syscall.RawConn
	local bool
}

// Hold follows links. It needs no permission to read, and has no effect on a FIFO or a device.
func Hold(path string) (*Held, error) {
	file, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	held := &Held{file: file}
	if held.raw, err = file.SyscallConn(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	var mount unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &mount) == nil {
		switch mount.Type {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
			held.local = true
		}
	}
	return held, nil
}

// Stamp returns the zero Stamp if there is none to be had.
func (h *Held) Stamp() (stamp Stamp) {
	if !h.local {
		if info, err := h.file.Stat(); err == nil {
			return StampOf(info)
		}
		return Stamp{}
	}
	_ = h.raw.Control(func(fd uintptr) {
		var stat unix.Stat_t
		if _, _, errno := unix.RawSyscall(unix.SYS_FSTAT, fd, uintptr(unsafe.Pointer(&stat)), 0); errno == 0 {
			stamp = Stamp{Device: stat.Dev, Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
		}
	})
	return stamp
}

// Close may be called while another goroutine asks for the stamp.
func (h *Held) Close() { _ = h.file.Close() }
