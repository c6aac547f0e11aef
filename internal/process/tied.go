package process

import (
	"os/exec"
	"runtime"
)

// RunTied runs a command that ends if this process is killed. It calls started once cmd.Process is set.
func RunTied(cmd *exec.Cmd, started func()) error {
	runtime.LockOSThread() // the kernel takes the thread that starts a child for its parent
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = endsWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	started()
	return cmd.Wait()
}
