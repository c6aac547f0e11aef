//go:build linux && (amd64 || arm64)

package watch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Become installs the filter, hands its listener to the Watcher at args[0], and replaces this process
// by the program args[1]. With no program, it only makes one watched call, for Check.
//
// This needs a process of its own. A Go program that put the filter on the thread
// that starts a child would wait for that child's exec, which waits for the program's answer.
func Become(args []string) error {
	if len(args) == 0 {
		return errors.New("only tfpool audit starts this command")
	}
	runtime.LockOSThread() // the filter and the parent-death signal belong to the thread, which exec keeps
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = errors.Join(unix.Connect(socket, &unix.SockaddrUnix{Name: args[0]}),
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if err != nil {
		return err
	}
	listener, err := installFilter()
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Sendmsg(socket, []byte{0}, unix.UnixRights(listener), nil, 0), unix.Close(listener)); err != nil {
		return err
	}
	if len(args) == 1 {
		if _, err := os.Stat("/"); err != nil {
			return errors.New("the kernel cannot let a watched call go on, as Linux 5.5 and later can")
		}
		return nil
	}
	return syscall.Exec(args[1], args[1:], os.Environ())
}

func installFilter() (listener int, err error) {
	program := filter()
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&header)))
	switch errno {
	case 0:
		return int(fd), nil
	case unix.EBUSY:
		return 0, errors.New("another program, such as the container's runtime, already has the one seccomp listener that a process can have")
	}
	return 0, fmt.Errorf("seccomp user notification is refused (%w), as under gVisor and before Linux 5.5", errno)
}

// filter reports the calls in the table, fcntl if it takes a lock, and every call of another architecture.
func filter() []unix.SockFilter {
	const numberAt, archAt, secondArgumentAt = 0, 4, 24 // in the kernel's seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(value uint32, ifEqual, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: ifEqual, Jf: ifNot}
	}
	report := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

	program := []unix.SockFilter{load(archAt), skip(nativeArch, 1, 0), report, load(numberAt)}
	for _, number := range slices.Sorted(maps.Keys(calls)) {
		if number != unix.SYS_FCNTL {
			program = append(program, skip(uint32(number), 0, 1), report)
		}
	}
	program = append(program, skip(unix.SYS_FCNTL, 1, 0), allow, load(secondArgumentAt))
	for _, command := range []uint32{unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_SETLK, unix.F_OFD_SETLKW} {
		program = append(program, skip(command, 0, 1), report)
	}
	return append(program, allow)
}
