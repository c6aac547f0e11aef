//go:build unix

package safefile

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const lockPoll = 5 * time.Millisecond

// Lock takes an open file or directory for this process, until it is closed. It reports false if ctx
// ended first, or if the file system has no locks.
func Lock(ctx context.Context, file *os.File) bool {
	for {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err == nil
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(lockPoll):
		}
	}
}
