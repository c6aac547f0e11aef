//go:build !linux

package shim

import "syscall"

func endsWithParent() *syscall.SysProcAttr { return nil }
