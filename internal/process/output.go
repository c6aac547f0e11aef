package process

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"sync"
)

// Output runs a short command, gives its standard output to read, and leaves
// nothing of its process group. Its standard error is dropped.
func Output(ctx context.Context, spec Spec, args []string, read func(io.Reader) error) error {
	c, err := startChild(&exec.Cmd{Path: spec.Path, Args: append([]string{spec.Path}, args...), Dir: spec.Dir, Env: spec.Env}, spec.Umask, false)
	if err != nil {
		return err
	}
	var draining sync.WaitGroup
	defer draining.Wait()
	defer c.close()
	defer context.AfterFunc(ctx, c.kill)()
	draining.Go(func() { _, _ = io.Copy(io.Discard, c.stderr) })

	if err := read(c.stdout); err != nil && ctx.Err() == nil {
		return err
	}
	<-c.done
	if err := context.Cause(ctx); err != nil || c.cmd.ProcessState.Success() {
		return err
	}
	return errors.New(c.cmd.ProcessState.String())
}
