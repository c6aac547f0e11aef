package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a connection that wakes no thread without need. A net.Conn wakes two for each message: its system
// calls wake the scheduler's monitor, and Go's poller is told of room to write whenever the peer has read.
//
// So reads and writes that cannot block are raw system calls. And Go's poller watches not the socket, but an
// epoll instance that asks only for input.
type socket struct {
	file, poller    *os.File
	rawFile, polled syscall.RawConn
	read, write     transfer
	// emptied is set if the last read took all that there was.
	emptied bool
	// tryRead is readIfReady. It is kept, so that a read allocates nothing.
	tryRead func(uintptr) (done bool)
}

// transfer is one system call's arguments and results.
type transfer struct {
	data  []byte
	count uintptr
	errno syscall.Errno
	call  func(fd uintptr)
}

func (t *transfer) prepare(number, flags uintptr) {
	t.call = func(fd uintptr) {
		t.count, _, t.errno = unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)), flags|unix.MSG_DONTWAIT, 0, 0)
	}
}

// takeOver closes conn, whatever happens.
func takeOver(conn net.Conn) (*socket, error) {
	defer func() { _ = conn.Close() }()
	fd, err := duplicate(conn)
	if err != nil {
		return nil, err
	}
	// Make it blocking, so that os.NewFile keeps it out of Go's poller.
	err = unix.SetNonblock(fd, false)
	s := &socket{file: os.NewFile(uintptr(fd), "socket")}
	epoll, epollErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if epollErr == nil {
		epollErr = errors.Join(unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}), unix.SetNonblock(epoll, true))
		s.poller = os.NewFile(uintptr(epoll), "epoll")
	}
	if err = errors.Join(err, epollErr); err == nil {
		err = s.poller.SetReadDeadline(time.Time{}) // it fails unless the poller has taken it
	}
	if err != nil {
		return nil, errors.Join(err, s.file.Close(), s.poller.Close())
	}
	s.rawFile, _ = s.file.SyscallConn() // these fail only for a nil file
	s.polled, _ = s.poller.SyscallConn()
	s.read.prepare(unix.SYS_RECVFROM, 0)
	s.write.prepare(unix.SYS_SENDTO, unix.MSG_NOSIGNAL)
	s.tryRead = s.readIfReady
	return s, nil
}

func duplicate(conn net.Conn) (fd int, err error) {
	withDescriptor, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errors.New("the connection is not a socket")
	}
	raw, err := withDescriptor.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}

// readIfReady returns false only after epoll has said that there is no input. gVisor announces the next input only after that.
func (s *socket) readIfReady(epoll uintptr) (done bool) {
	for {
		if s.emptied {
			s.emptied = false
			var event unix.EpollEvent
			if ready, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0); ready == 0 {
				return false
			}
		}
		s.read.errno = unix.EBADF // unless the file is still open
		_ = s.rawFile.Control(s.read.call)
		s.emptied = s.read.errno != 0 || int(s.read.count) < len(s.read.data)
		if s.read.errno != unix.EAGAIN {
			return true
		}
	}
}

func (s *socket) Read(into []byte) (int, error) {
	s.read.data = into
	switch err := s.polled.Read(s.tryRead); {
	case err != nil:
		return 0, err
	case s.read.errno != 0:
		return 0, s.read.errno
	case s.read.count == 0:
		return 0, io.EOF
	}
	return int(s.read.count), nil
}

// tryWrite returns how much the socket took at once. It leaves an error for the next Write to find.
func (s *socket) tryWrite(data []byte) int {
	s.write.data = data
	if s.rawFile.Control(s.write.call) != nil || s.write.errno != 0 {
		return 0
	}
	return int(s.write.count)
}

// Write blocks its thread until the peer has room.
func (s *socket) Write(data []byte) (int, error) { return s.file.Write(data) }

func (s *socket) SetReadDeadline(at time.Time) error { return s.poller.SetReadDeadline(at) }

// Close ends a Read and a Write that are under way.
func (s *socket) Close() error {
	_ = s.rawFile.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	return errors.Join(s.poller.Close(), s.file.Close())
}
