//go:build !linux

package process

import (
	"errors"
	"os/exec"
	"syscall"
)

func spawn(*exec.Cmd, int, bool) error { return errors.ErrUnsupported }
func awaitExit(int)                    {}
func killGroup(int)                    {}
func awaitEmptyGroup(int)              {}
func killGroupOnExit(int) func()       { return func() {} }
func cpuTicksOf(int) uint              { return 0 }

// SideEffect finds none.
func (*Process) SideEffect() string { return "" }

// Holds reports false.
func (*Process) Holds() bool { return false }

// OpenFiles finds none.
func (*Process) OpenFiles() map[string]bool { return nil }

// MemoryOf returns 0.
func MemoryOf(int) int64 { return 0 }

// KillLeftovers does nothing.
func KillLeftovers() {}

// KillDescendants does nothing.
func KillDescendants() {}

func endsWithParent() *syscall.SysProcAttr { return nil }
