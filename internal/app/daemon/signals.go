package daemon

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/mattn/go-isatty"
)

// Notify returns the signals that a daemon acts on, or passes to its controller.
func Notify(hasController bool) <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and Notify would undo that
		signal.Notify(signals, syscall.SIGHUP)
	}
	if hasController {
		signal.Notify(signals, onlyPassedOn...)
	}
	// Catch SIGPIPE, or a log reader that exits would kill the daemon and the applies that it serves.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

func (d *daemon) watchSignals() {
	stopRequested := false
	for {
		var received os.Signal
		select {
		case received = <-d.Signals:
		case <-d.life.Done():
			return
		}
		ends := !slices.Contains(onlyPassedOn, received)
		switch controller := d.controller.Load(); {
		case controller != nil:
			if ends {
				d.guardian.Hold()
			}
			// A terminal has already sent Ctrl-C to the controller. Do not send it again: a CLI exits
			// without cleaning up on the second one.
			if received != syscall.SIGINT || !isatty.IsTerminal(os.Stdin.Fd()) {
				_ = controller.Signal(received)
			}
			ends = ends && received != syscall.SIGHUP // many controllers reload on SIGHUP, and keep running
		case ends && d.forced.Err() != nil:
			d.abort()
		case ends && stopRequested:
			d.force()
		case ends:
			d.stop()
		}
		stopRequested = stopRequested || ends
	}
}
