package shim

import (
	"os/signal"
	"syscall"
	"unsafe"
)

// leaveToKernel restores the kernel's default action for each signal that is not ignored. signal.Reset would keep Go's handler.
// None of the process's code runs once such a signal has been sent.
func leaveToKernel(signals ...syscall.Signal) {
	const maskBytes = 8
	var defaultAction [4]uint64 // a struct sigaction, in which zero is SIG_DFL
	for _, fatal := range signals {
		if !signal.Ignored(fatal) {
			_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(fatal), uintptr(unsafe.Pointer(&defaultAction)), 0, maskBytes, 0, 0)
		}
	}
}
