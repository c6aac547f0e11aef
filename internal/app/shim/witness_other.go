//go:build !linux

package shim

import "syscall"

func leaveToKernel(...syscall.Signal) {}
