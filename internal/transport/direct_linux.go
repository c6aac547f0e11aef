package transport

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// direct reads and writes a socket without telling Go's scheduler, which is safe since the socket never blocks.
// After an ordinary system call, the scheduler wakes its monitor thread, and that costs more than the call.
type direct struct {
	raw         syscall.RawConn
	read, write transfer
}

// transfer is one system call's arguments and results. It is reused, so that a call allocates nothing.
type transfer struct {
	data  []byte
	count uintptr
	errno syscall.Errno
	try   func(fd uintptr) (done bool)
}

func (t *transfer) call(number, fd, flags uintptr) {
	t.count, _, t.errno = unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)), flags|unix.MSG_DONTWAIT, 0, 0)
}

func newDirect(socket Socket) *direct {
	d := &direct{}
	d.raw, _ = socket.SyscallConn() // it fails only for a nil socket
	d.read.try = func(fd uintptr) bool {
		d.read.call(unix.SYS_RECVFROM, fd, 0)
		return d.read.errno != unix.EAGAIN
	}
	d.write.try = func(fd uintptr) bool {
		d.write.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL)
		return true
	}
	return d
}

func (d *direct) Read(into []byte) (int, error) {
	d.read.data = into
	switch err := d.raw.Read(d.read.try); {
	case err != nil:
		return 0, err
	case d.read.errno != 0:
		return 0, d.read.errno
	case d.read.count == 0:
		return 0, io.EOF
	}
	return int(d.read.count), nil
}

// tryWrite returns how much the socket took at once. It leaves an error for the next ordinary write to find.
func (d *direct) tryWrite(data []byte) int {
	d.write.data = data
	if d.raw.Write(d.write.try) != nil || d.write.errno != 0 {
		return 0
	}
	return int(d.write.count)
}
