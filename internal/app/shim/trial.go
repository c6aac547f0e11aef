package shim

import (
	"bytes"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// trial is a finished CLI whose output has not been shown.
type trial struct {
	// stdout holds both outputs, in their order, if they go to the same place.
	stdout, stderr bytes.Buffer
	code           int
	// interrupted is set if this process got a signal, which it passed on.
	interrupted bool
}

// runHeldBack runs the CLI as a child with no input, so that any question of its fails.
func runHeldBack(cliPath string, args, env []string) (*trial, error) {
	t := &trial{}
	cmd := exec.Command(cliPath, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, &t.stdout, &t.stderr, endsWithParent()
	cmd.WaitDelay = 100 * time.Millisecond // an ssh that git has left behind may keep the pipes open
	stdout, outErr := os.Stdout.Stat()
	if stderr, err := os.Stderr.Stat(); outErr == nil && err == nil && os.SameFile(stdout, stderr) {
		cmd.Stderr = cmd.Stdout
	}

	signals := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	runtime.LockOSThread() // the kernel takes the thread that starts a child for its parent
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			t.interrupted = true
			_ = cmd.Process.Signal(sig)
		case <-exited:
			t.code, t.interrupted = cmd.ProcessState.ExitCode(), t.interrupted || len(signals) > 0
			return t, nil
		}
	}
}

func (t *trial) show() {
	_, _ = t.stdout.WriteTo(os.Stdout)
	_, _ = t.stderr.WriteTo(os.Stderr)
}
