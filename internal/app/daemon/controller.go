package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/reattach"
)

// ErrNoController reports a command that cannot be started.
var ErrNoController = errors.New("cannot run the command")

// ExitCode is the controller's exit status as a shell reports it: 128+n if signal n killed it.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprint("the command exited with ", int(c)) }

// supervise runs the controller and returns when it has exited. The pool keeps serving
// until then, since a controller may begin runs while it shuts down.
func (d *daemon) supervise(dir string) error {
	cmd := exec.Command(d.Controller[0], d.Controller[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), settings.Variable("dir")+"="+dir)
	if entries := reattach.Rewrite(os.Getenv(reattach.Variable), d.config.Serves, d.proxy.Reattach()); entries != "" {
		cmd.Env = append(cmd.Env, reattach.Variable+"="+entries)
	}
	if err := process.StartCommand(cmd); err != nil {
		return fmt.Errorf("%w: %w: name the image's own entrypoint after --", ErrNoController, err)
	}
	d.controller.Store(cmd.Process)
	defer d.controller.Store(nil)
	defer context.AfterFunc(d.stopping, func() {
		d.guardian.Hold()
		_ = cmd.Process.Signal(syscall.SIGTERM)
	})()
	defer context.AfterFunc(d.forced, func() { _ = cmd.Process.Kill() })()

	if err := process.WaitCommand(cmd); err == nil || cmd.ProcessState == nil {
		return err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return ExitCode(128 + status.Signal())
	}
	return ExitCode(cmd.ProcessState.ExitCode())
}
