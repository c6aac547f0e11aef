//go:build unix

package daemon

import (
	"os"
	"syscall"
)

var onlyPassedOn = []os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}
