package process

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

// outputGrace is how long output is read after an exit. A grandchild that left
// the process group could hold the pipes open for ever.
const outputGrace = 200 * time.Millisecond

// child is a started process. It implements go-plugin's runner.Runner.
type child struct {
	cmd             *exec.Cmd
	stdout, stderr  *output
	done            chan struct{}
	abort           func() bool
	releaseExitPipe func()
	// attached is set if the child is in this process's process group. Otherwise it leads a
	// new Unix session.
	attached bool

	mu     sync.Mutex
	reaped bool // the pid may be another process's now
}

// output is the reading end of a child's pipe.
type output struct {
	*os.File
	drained chan struct{}
	once    sync.Once
}

func newOutput() (*output, *os.File, error) {
	reader, writer, err := os.Pipe()
	return &output{File: reader, drained: make(chan struct{})}, writer, err
}

func (o *output) Read(buffer []byte) (int, error) {
	n, err := o.File.Read(buffer)
	if err != nil {
		o.once.Do(func() { close(o.drained) })
	}
	return n, err
}

func startChild(cmd *exec.Cmd, umask int, attached bool) (*child, error) {
	stdout, stdoutWriter, err := newOutput()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdoutWriter.Close() }()
	stderr, stderrWriter, err := newOutput()
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	defer func() { _ = stderrWriter.Close() }()
	cmd.Stdout, cmd.Stderr = stdoutWriter, stderrWriter

	c := &child{cmd: cmd, stdout: stdout, stderr: stderr, done: make(chan struct{}), attached: attached, releaseExitPipe: func() {}}
	if attached {
		cmd.Stdin = os.Stdin
	}
	started := make(chan error)
	go func() {
		err := spawn(cmd, umask, !attached)
		if err != nil {
			started <- err
			return
		}
		if !attached {
			c.releaseExitPipe = killGroupOnExit(cmd.Process.Pid)
		}
		close(started)
		c.reap()
	}()
	if err := <-started; err != nil {
		_, _ = stdout.Close(), stderr.Close()
		return nil, err
	}
	return c, nil
}

// reap waits for the child to exit, kills the rest of its process group, and only then
// reaps it. Until it is reaped, its pid cannot be reused for another group.
func (c *child) reap() {
	awaitExit(c.cmd.Process.Pid)
	c.kill()
	c.mu.Lock()
	c.reaped = true
	c.mu.Unlock()
	c.releaseExitPipe()
	_ = WaitCommand(c.cmd)
	deadline := time.Now().Add(outputGrace)
	_, _ = c.stdout.SetReadDeadline(deadline), c.stderr.SetReadDeadline(deadline)
	close(c.done)
}

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.reaped:
	case c.attached:
		_ = c.cmd.Process.Kill()
	default:
		killGroup(c.cmd.Process.Pid)
	}
}

func (c *child) close() {
	c.kill()
	<-c.done
	if !c.attached {
		awaitEmptyGroup(c.cmd.Process.Pid)
	}
	_, _ = c.stdout.Close(), c.stderr.Close()
}

// The rest is go-plugin's runner interface. The child is running already.

func (c *child) Start(context.Context) error     { return nil }
func (c *child) Wait(context.Context) error      { <-c.done; return nil }
func (c *child) Kill(context.Context) error      { c.kill(); return nil }
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Stdout() io.ReadCloser           { return c.stdout }
func (c *child) Stderr() io.ReadCloser           { return c.stderr }
func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) ID() string                      { return strconv.Itoa(c.cmd.Process.Pid) }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
