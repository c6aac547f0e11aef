//go:build linux && (amd64 || arm64)

package watch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/caller"
)

// Watcher watches every process that is started through its Launcher, and their descendants.
type Watcher struct {
	asked  func(path string) bool
	socket *net.UnixListener
	life   context.Context
	end    context.CancelFunc
	tasks  sync.WaitGroup

	mu       sync.Mutex
	evidence Evidence
}

// New returns a Watcher. Close it once the processes have ended, since their calls fail from then on.
// It calls asked for each use of a file, while the process waits.
func New(asked func(path string) bool) (*Watcher, error) {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@tfpool-watch-" + rand.Text()})
	if err != nil {
		return nil, err
	}
	w := &Watcher{asked: asked, socket: socket, evidence: Evidence{Files: map[string]File{}}}
	w.life, w.end = context.WithCancel(context.Background())
	w.tasks.Go(func() {
		for {
			conn, err := socket.AcceptUnix()
			if err != nil {
				return
			}
			w.tasks.Go(func() { w.follow(conn) })
		}
	})
	return w, nil
}

// Check returns an error unless processes can be watched. Call it before this process reaps orphans.
func Check() error {
	w, err := New(func(string) bool { return false })
	if err != nil {
		return err
	}
	launcher := w.Launcher()
	output, err := (&exec.Cmd{Path: launcher[0], Args: launcher}).CombinedOutput()
	if w.Close().Incomplete && err == nil {
		return fmt.Errorf("%w: tfpool may not read a child's memory, where the names of files are: set kernel.yama.ptrace_scope to 1, or use another machine", ErrUnavailable)
	}
	if err != nil {
		cause := strings.TrimPrefix(strings.TrimSpace(string(output)), "tfpool: ")
		return fmt.Errorf("%w: %s (%w): run the audit on another machine, or in another container", ErrUnavailable, cause, err)
	}
	return nil
}

// Launcher returns the command line to put before a program's path.
func (w *Watcher) Launcher() []string {
	return []string{"/proc/self/exe", Command, w.socket.Addr().String()}
}

// Close returns the evidence.
func (w *Watcher) Close() Evidence {
	w.end()
	_ = w.socket.Close()
	w.tasks.Wait()
	return w.evidence
}

// follow takes a listener from Become, and answers it until its processes or the Watcher have ended.
func (w *Watcher) follow(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(w.life, func() { _ = conn.Close() })()
	peer, err := caller.PeerOf(conn)
	if err != nil || peer.UID != os.Geteuid() {
		return
	}
	listener, ok := receiveDescriptor(conn)
	if !ok {
		return
	}
	defer func() { _ = unix.Close(listener) }()
	p := &watched{pid: peer.Pid, asked: w.asked, bound: map[uint64]string{}}
	for w.life.Err() == nil {
		const checkEvery = 50 // milliseconds; before Linux 5.8 the listener does not say when its processes have ended
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		switch count, _ := unix.Poll(ready, checkEvery); {
		case count <= 0:
		case ready[0].Revents&unix.POLLIN == 0, !w.answer(listener, p):
			return
		}
	}
}

func receiveDescriptor(conn *net.UnixConn) (fd int, ok bool) {
	control := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := unix.ParseSocketControlMessage(control[:max(length, 0)])
	if len(messages) != 1 {
		return 0, false
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	if len(fds) != 1 {
		return 0, false
	}
	return fds[0], true
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id        uint64
	thread, _ uint32
	number    int32
	arch      uint32
	_         uint64
	arguments [6]uint64
}

type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

// answer records one call and lets it go on. It reports false if the listener does not work.
func (w *Watcher) answer(listener int, p *watched) bool {
	var n notification
	err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
	if err == nil {
		record := p.read(&n)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
		}
		if err == nil { // otherwise a signal has interrupted the call, and what was read may be stale
			w.mu.Lock()
			defer w.mu.Unlock()
			record(&w.evidence)
		}
	}
	return err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINTR)
}

func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
