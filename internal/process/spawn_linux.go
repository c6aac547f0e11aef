package process

import (
	"errors"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var sharedUmask sync.Mutex

// spawn starts cmd from the calling goroutine's thread, which it keeps: the
// kernel kills the child when that thread ends, so the goroutine must outlive it.
func spawn(cmd *exec.Cmd, umask int) error {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	onMainThread := unix.Gettid() == unix.Getpid()
	if onMainThread {
		defer runtime.UnlockOSThread() // it never ends
	}
	// A child's umask can only be inherited. Unsharing gives this thread its own.
	// The process's is borrowed instead where a seccomp filter forbids that, and on
	// the main thread, whose directory and umask are the ones that /proc shows.
	sharedUmask.Lock()
	if !onMainThread && unix.Unshare(unix.CLONE_FS) == nil {
		sharedUmask.Unlock()
	} else {
		defer sharedUmask.Unlock()
	}
	defer unix.Umask(unix.Umask(umask))
	return cmd.Start()
}

// awaitExit returns when the process has exited, and leaves it unreaped.
func awaitExit(pid int) {
	for {
		if err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func killGroup(pgid int) { _ = unix.Kill(-pgid, unix.SIGKILL) }

// awaitEmptyGroup gives killed grandchildren time to go. It gives up, because
// under an init that reaps nothing their zombies stay in the group.
func awaitEmptyGroup(pgid int) {
	for deadline := time.Now().Add(500 * time.Millisecond); unix.Kill(-pgid, 0) == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}
