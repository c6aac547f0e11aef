package shim

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// WitnessCommand is the hidden command that calls Witness.
const WitnessCommand = "witness"

// Witness echoes its input until that ends, unless a signal ends it first.
func Witness() {
	// Go's own handler needs a turn on the CPU to end the process, and another thread could echo before that.
	// SIGQUIT is left out: the kernel would dump core, and the CLI does not outlive the first one.
	leaveToKernel(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	_, _ = io.Copy(os.Stdout, os.Stdin)
}

// witnessDelay allows for a sender that signals the processes one after the other, as systemd does.
const witnessDelay = 250 * time.Millisecond

// witness is a second child in the process group. A signal that ends it is taken to have reached the CLI too.
// The zero witness has no process, and has seen no signal.
type witness struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output io.Reader
}

// start gives the witness the CLI's command line and not tfpool's name, so that "pkill -f" finds both or neither.
func (w *witness) start(commandLine []string) {
	cmd := &exec.Cmd{Path: Self, Args: append([]string{Self, WitnessCommand}, commandLine...)}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	*w = witness{}
	if inputErr == nil && outputErr == nil && cmd.Start() == nil {
		*w = witness{cmd, input, output}
	}
}

// endedBy replaces a witness that has ended.
func (w *witness) endedBy(received os.Signal) bool {
	if w.cmd == nil {
		return false
	}
	if w.echoes() {
		time.Sleep(witnessDelay)
		if w.echoes() {
			return false
		}
	}
	w.end()
	status, _ := w.cmd.ProcessState.Sys().(syscall.WaitStatus)
	w.start(w.cmd.Args[2:])
	return status.Signal() == received
}

// echoes waits for the witness's answer or its end. On a busy machine, either can take any time.
func (w *witness) echoes() bool {
	question := []byte{0}
	_, _ = w.input.Write(question) // if this fails, so does the read
	_, err := w.output.Read(question)
	return err == nil
}

func (w *witness) end() {
	if w.cmd != nil {
		_ = w.input.Close()
		_ = w.cmd.Wait()
	}
}
