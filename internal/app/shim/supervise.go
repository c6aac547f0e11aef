package shim

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/process"
)

// supervise is for when this process has something to do after the CLI, and so cannot become it.
// The CLI gets this process's terminal, open files and signals, and ends if this process is killed.
func supervise(cliPath string, args, env []string) (*os.ProcessState, error) {
	cmd := exec.Command(cliPath, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 4)
	for _, heeded := range notIgnored(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT) {
		signal.Notify(signals, heeded)
	}
	err := process.RunTied(cmd, func() {
		go func() { // it ends with this process
			for received := range signals {
				_ = cmd.Process.Signal(received) // the CLI may have exited
			}
		}()
	})
	if cmd.ProcessState != nil {
		return cmd.ProcessState, nil
	}
	return nil, err
}

// notIgnored leaves out the signals that the caller has switched off, as nohup does, so that the CLI inherits that.
func notIgnored(signals ...os.Signal) []os.Signal { return slices.DeleteFunc(signals, signal.Ignored) }

// exitAs ends this process in the way that the CLI has ended.
func exitAs(ended *os.ProcessState) {
	status, _ := ended.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		os.Exit(ended.ExitCode())
	}
	signal.Reset(status.Signal())
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(status.Signal()) == nil {
		time.Sleep(time.Second) // another thread may take the signal
	}
	os.Exit(128 + int(status.Signal()))
}
