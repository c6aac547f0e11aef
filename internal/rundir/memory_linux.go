package rundir

import (
	"os"

	"golang.org/x/sys/unix"
)

func newMemoryFile() (*os.File, error) {
	descriptor, err := unix.MemfdCreate("tfpool", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(descriptor), "a copy in memory"), nil
}
