//go:build unix

package shim

import "syscall"

func become(cli string, args, env []string) error {
	return syscall.Exec(cli, append([]string{cli}, args...), env)
}
