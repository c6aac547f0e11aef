package rig

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// commandTimeout only ends a hang.
const commandTimeout = 8 * time.Minute

// Result is a finished command.
type Result struct {
	Args           []string
	Code           int
	Stdout, Stderr string
	// CPU includes the children that it waited for.
	Elapsed, CPU time.Duration
}

// Text returns both outputs, without the CLI's line wrapping.
func (r Result) Text() string { return strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ") }

func (r Result) String() string {
	return fmt.Sprintf("%q exited with %d:\n%s%s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// Job is a running command, in a process group of its own.
type Job struct {
	lab            *Lab
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
	elapsed        time.Duration
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Launch is Start for a caller that waits for the Job, and makes too many to keep.
func (l *Lab) Launch(cmd *exec.Cmd) *Job {
	l.Helper()
	j := &Job{lab: l, cmd: cmd, done: make(chan struct{})}
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(l.Env, cmd.Env), &j.stdout, &j.stderr
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	started := time.Now()
	l.Check(cmd.Start())
	go func() {
		_ = cmd.Wait()
		j.elapsed = time.Since(started)
		close(j.done)
	}()
	return j
}

// Start launches cmd with the lab's environment under its own. It is killed at the end of the test.
func (l *Lab) Start(cmd *exec.Cmd) *Job {
	l.Helper()
	j := l.Launch(cmd)
	l.Cleanup(j.Kill)
	return j
}

// Pid returns the command's process id.
func (j *Job) Pid() int { return j.cmd.Process.Pid }

// Signal sends a signal to the command alone.
func (j *Job) Signal(signal syscall.Signal) { j.lab.Check(j.cmd.Process.Signal(signal)) }

// TrySignal sends a signal, and reports whether the command was still there.
func (j *Job) TrySignal(signal syscall.Signal) bool { return j.cmd.Process.Signal(signal) == nil }

// Output returns what the command has printed so far.
func (j *Job) Output() string { return j.stdout.String() + j.stderr.String() }

// Running reports whether the command has yet to finish.
func (j *Job) Running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// Kill ends the command's process group.
func (j *Job) Kill() {
	if j.Running() {
		_ = syscall.Kill(-j.Pid(), syscall.SIGKILL)
	}
	<-j.done
}

// slowLock matches what the CLI prints only if the machine is busy, which would make equal outputs differ.
var slowLock = regexp.MustCompile(`(?m)^(Acquiring|Releasing) state lock\. This may take a few moments\.\.\.\n`)

// Wait returns the result, whatever the exit code.
func (j *Job) Wait() Result {
	j.lab.Helper()
	select {
	case <-j.done:
	case <-time.After(commandTimeout):
		j.lab.Fatalf("%q hangs:\n%s", j.cmd.Args, j.Output())
	}
	state := j.cmd.ProcessState
	return Result{
		Args: j.cmd.Args, Code: state.ExitCode(), Stdout: slowLock.ReplaceAllString(j.stdout.String(), ""), Stderr: j.stderr.String(),
		Elapsed: j.elapsed, CPU: state.UserTime() + state.SystemTime(),
	}
}

// Succeed waits, and stops unless the exit code is 0.
func (j *Job) Succeed() Result {
	j.lab.Helper()
	result := j.Wait()
	if result.Code != 0 {
		j.lab.Fatalf("%v", result)
	}
	return result
}

// Fail waits, and stops unless the command failed and said all of phrases.
func (j *Job) Fail(phrases ...string) Result {
	j.lab.Helper()
	result := j.Wait()
	if result.Code == 0 || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(result.Text(), phrase) }) {
		j.lab.Fatalf("want a failure that says %q, but %v", phrases, result)
	}
	return result
}
