//go:build !unix

package shim

import (
	"os"
	"os/exec"
	"os/signal"
)

// become waits for the CLI where a process cannot be replaced. The console sends it Ctrl-C itself.
func become(cliPath string, args, env []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(cliPath, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return err
}
