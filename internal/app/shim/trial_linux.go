package shim

import "syscall"

// endsWithParent lets a runner that kills the shim kill the CLI too.
func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
