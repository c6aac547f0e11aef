//go:build !unix

package daemon

import (
	"os"
	"syscall"
)

var onlyPassedOn = []os.Signal{syscall.SIGQUIT}
