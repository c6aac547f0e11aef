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
func spawn(cmd *exec.Cmd, umask int, ownSession bool) error {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession, Pdeathsig: syscall.SIGKILL}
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
	return StartCommand(cmd)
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

// tether has the kernel kill a process group when this process dies, however it
// does. Whichever end of the pipe closes first, the other signals its owner.
func tether(pgid int) (release func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {} // the leader still gets its parent-death signal
	}
	for _, end := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, -pgid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			_, _ = unix.FcntlInt(uintptr(end), setting[0], setting[1])
		}
	}
	return func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) }
}
