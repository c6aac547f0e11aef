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

// Supervise is for when this process has something to do after the CLI, and so cannot become it.
// The CLI gets this process's terminal, open files and signals, and ends if this process is killed.
//
// A signal to the whole process group reaches the CLI both directly and through this process. That is
// harmless in init, but makes an apply abandon its writes. With exactlyOnce, such a signal is not passed on.
func Supervise(cmd *exec.Cmd, env []string, exactlyOnce bool) (*os.ProcessState, error) {
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 4)
	for _, heeded := range notIgnored(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT) {
		signal.Notify(signals, heeded)
	}
	var w witness
	defer w.end()
	stop, stopped := make(chan struct{}), make(chan struct{})
	err := process.RunTied(cmd, func() {
		// The CLI heeds this one even if it was switched off, as it is for a script's background jobs.
		signal.Notify(signals, syscall.SIGINT)
		if exactlyOnce { // no sooner, or a signal could reach the witness and miss the CLI
			w.start(cmd.Args[1:])
		}
		go func() {
			defer close(stopped)
			for {
				select {
				case <-stop:
					return
				case received := <-signals:
					if !w.endedBy(received) {
						_ = cmd.Process.Signal(received) // the CLI may have exited
					}
				}
			}
		}()
	})
	if close(stop); cmd.ProcessState == nil {
		return nil, err
	}
	<-stopped
	return cmd.ProcessState, nil
}

// Self is this very program, even if its file has been replaced.
const Self = "/proc/self/exe"

// notIgnored leaves out the signals that the caller has switched off, as nohup does, so that the CLI inherits that.
func notIgnored(signals ...os.Signal) []os.Signal { return slices.DeleteFunc(signals, signal.Ignored) }

// ExitAs ends this process in the way that the CLI has ended.
func ExitAs(ended *os.ProcessState) {
	status, _ := ended.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		os.Exit(ended.ExitCode())
	}
	dieOf(status.Signal())
}

func dieOf(fatal syscall.Signal) {
	signal.Reset(fatal)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(fatal) == nil {
		time.Sleep(time.Second) // another thread may take the signal
	}
	os.Exit(128 + int(fatal))
}
