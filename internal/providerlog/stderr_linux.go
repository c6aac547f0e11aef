package providerlog

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func openToAppend(path string) *os.File {
	file, _ := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	return file
}

// openStderr returns nil for a socket, and for a file in which the CLI would overwrite what is appended.
func openStderr(pid int) *os.File {
	path := fmt.Sprintf("/proc/%d/fd/2", pid)
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() && !appends(pid) {
		return nil
	}
	return openToAppend(path)
}

func appends(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	info, err := proc.FDInfo("2")
	if err != nil {
		return false
	}
	flags, _ := strconv.ParseUint(info.Flags, 8, 32)
	return flags&unix.O_APPEND != 0
}

// ShareStderr makes this process append to its standard error, if that changes
// nothing but that another process can write there too.
func ShareStderr() {
	info, statErr := os.Stderr.Stat()
	offset, seekErr := os.Stderr.Seek(0, io.SeekCurrent)
	flags, flagsErr := unix.FcntlInt(uintptr(unix.Stderr), unix.F_GETFL, 0)
	if statErr == nil && seekErr == nil && flagsErr == nil && info.Mode().IsRegular() && offset == info.Size() {
		_, _ = unix.FcntlInt(uintptr(unix.Stderr), unix.F_SETFL, flags|unix.O_APPEND)
	}
}
