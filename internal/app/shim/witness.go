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
	leaveToKernel(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	_, _ = io.Copy(os.Stdout, os.Stdin)
}

// witnessDelay allows for a sender that signals the processes one after the other, as systemd does.
const witnessDelay = 250 * time.Millisecond

// witness is a second child in the process group. A signal that ends it was sent to the whole group.
type witness struct {
	cmd    *exec.Cmd // nil if no process could be started
	input  io.WriteCloser
	output io.Reader
}

func startWitness() *witness {
	cmd := &exec.Cmd{Path: Self, Args: []string{"tfpool", WitnessCommand}}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if inputErr != nil || outputErr != nil || cmd.Start() != nil {
		return &witness{}
	}
	return &witness{cmd, input, output}
}

// wasSignalled asks the witness, and waits for its echo or its end. On a busy machine, either can take any time.
func (w *witness) wasSignalled() bool {
	if w.cmd == nil {
		return false
	}
	time.Sleep(witnessDelay)
	question := []byte{0}
	_, _ = w.input.Write(question) // if this fails, so does the read
	if _, err := w.output.Read(question); err == nil {
		return false
	}
	w.end()
	*w = *startWitness()
	return true
}

func (w *witness) end() {
	if w.cmd != nil {
		_ = w.input.Close()
		_ = w.cmd.Wait()
	}
}
