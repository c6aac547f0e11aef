//go:build unix

package shim

import "syscall"

func become(cliPath string, args, env []string) error {
	return syscall.Exec(cliPath, append([]string{cliPath}, args...), env)
}
