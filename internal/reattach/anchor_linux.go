package reattach

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Anchor is the process whose pid goes into reattach entries. The CLI cancels its calls
// when that pid cannot be signalled, and old CLIs kill it when a dial fails. So the anchor
// is a zombie: signals to it succeed, and have no effect.
type Anchor struct {
	Pid int
	// release is set if the anchor is a thread, and ends it.
	release chan struct{}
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

// NewThreadAnchor returns an anchor that is a thread of this process. Use it only in a process
// that serves one run, since an old CLI that kills it kills the process.
//
// A CLI built with Go 1.23 or later opens a pidfd each time it polls the Pid, once a second for each
// session, and closes them only in a garbage collection. At a prompt that comes every two minutes, so
// the CLI can run out of descriptors. No pidfd can be had for a thread.
func NewThreadAnchor() *Anchor {
	anchor, found := &Anchor{release: make(chan struct{})}, make(chan int)
	for anchor.Pid == 0 || anchor.Pid == unix.Getpid() { // the main thread's id is the process's
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			found <- unix.Gettid()
			<-anchor.release
		}()
		anchor.Pid = <-found
	}
	return anchor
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

// Close gives the pid up.
func (a *Anchor) Close() {
	if a.release != nil {
		close(a.release)
	} else {
		a.wait(0)
	}
}

func (a *Anchor) wait(options int) {
	for {
		if err := unix.Waitid(unix.P_PID, a.Pid, new(unix.Siginfo), unix.WEXITED|unix.WALL|options, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// Alive reports whether pid can be signalled, which is the test that the CLI makes.
func Alive(pid int) bool { return pid > 0 && unix.Kill(pid, 0) == nil }
