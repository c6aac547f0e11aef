package rundir

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownerOf(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}

// tryLock locks the directory itself, so that no lock file is ever left.
func tryLock(dir *os.File) error {
	err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}

func mountOf(path string) (inMemory, runsPrograms bool) {
	var mount unix.Statfs_t
	if unix.Statfs(path, &mount) != nil {
		return false, false
	}
	return mount.Type == unix.TMPFS_MAGIC, mount.Flags&unix.ST_NOEXEC == 0
}
