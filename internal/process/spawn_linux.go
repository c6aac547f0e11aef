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

// spawn starts cmd and leaves the calling goroutine locked to its thread. The kernel sends
// Pdeathsig when that thread ends, so the goroutine must not return before the child
// exits.
func spawn(cmd *exec.Cmd, umask int, ownSession bool) error {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession, Pdeathsig: syscall.SIGKILL}
	onMainThread := unix.Gettid() == unix.Getpid()
	if onMainThread {
		defer runtime.UnlockOSThread() // the main thread lasts as long as the process
	}
	// A child's umask can only be set by inheritance, so give this thread its own umask with
	// unshare. In two cases, change the whole process's umask under the lock instead: when
	// seccomp forbids unshare, and on the main thread, which must stay shared because /proc
	// shows its directory and umask.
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

// awaitEmptyGroup waits up to 500 ms for killed grandchildren to go. It cannot wait for
// ever: under an init that does not reap, their zombies stay in the group.
func awaitEmptyGroup(pgid int) {
	for deadline := time.Now().Add(500 * time.Millisecond); unix.Kill(-pgid, 0) == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// killGroupOnExit makes the kernel kill a process group when this process dies, even by
// SIGKILL. It holds both ends of a pipe, each set to send SIGKILL to the group when the
// other end closes.
func killGroupOnExit(pgid int) (release func()) {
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

func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
