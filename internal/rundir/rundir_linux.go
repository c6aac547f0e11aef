package rundir

import (
	"errors"
	"os"
	"syscall"
)

// tryLock locks the directory itself, so that no lock file is ever left.
func tryLock(dir *os.File) error {
	err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}
