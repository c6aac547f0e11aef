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

// openStderr opens a process's standard error. It returns nil for a socket, which cannot
// be reopened, and for a file that the process did not open with O_APPEND, since it would
// overwrite the lines added here.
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

// ShareStderr sets O_APPEND on this process's standard error, so that another process can
// write to it too. It does so only for a regular file whose offset is at the end, where
// the flag does not move this process's own output.
func ShareStderr() {
	info, statErr := os.Stderr.Stat()
	offset, seekErr := os.Stderr.Seek(0, io.SeekCurrent)
	flags, flagsErr := unix.FcntlInt(uintptr(unix.Stderr), unix.F_GETFL, 0)
	if statErr == nil && seekErr == nil && flagsErr == nil && info.Mode().IsRegular() && offset == info.Size() {
		_, _ = unix.FcntlInt(uintptr(unix.Stderr), unix.F_SETFL, flags|unix.O_APPEND)
	}
}
