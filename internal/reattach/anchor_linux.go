package reattach

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Anchor is the process whose pid goes into reattach entries. The CLI cancels its calls
// when that pid cannot be signalled, and old CLIs kill it when a dial fails. So the anchor
// is a zombie: signals to it succeed, and have no effect.
type Anchor struct {
	Pid int
}

// NewAnchor forks a child that exits at once.
func NewAnchor() (*Anchor, error) {
	pid, errno := forkAndExit()
	if errno != 0 {
		return nil, fmt.Errorf("cannot fork: %w", errno)
	}
	anchor := &Anchor{Pid: int(pid)}
	anchor.wait(unix.WNOWAIT)
	return anchor, nil
}

// forkAndExit clones with no exit signal, so that an ordinary wait(-1) in this process
// cannot reap the child. The child must not enter the Go runtime.
//
//go:nosplit
//go:norace
func forkAndExit() (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	return pid, errno
}

// Close reaps the child, after which its pid can no longer be signalled.
func (a *Anchor) Close() { a.wait(0) }

func (a *Anchor) wait(options int) {
	for {
		if err := unix.Waitid(unix.P_PID, a.Pid, new(unix.Siginfo), unix.WEXITED|unix.WALL|options, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// Alive reports whether pid can be signalled, which is the test that the CLI makes.
func Alive(pid int) bool { return pid > 0 && unix.Kill(pid, 0) == nil }
