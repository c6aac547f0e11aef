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
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	if hasController {
		signal.Notify(signals, onlyPassedOn...)
	}
	// A log reader that goes away must not take running applies with it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

func (d *daemon) watchSignals() {
	for asked := false; ; {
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
			// A terminal sends its Ctrl-C to both, and a CLI takes a second one for "abandon".
			if received != syscall.SIGINT || !isatty.IsTerminal(os.Stdin.Fd()) {
				_ = controller.Signal(received)
			}
			ends = ends && received != syscall.SIGHUP // many take it for "reload"
		case ends && d.forced.Err() != nil:
			d.abort()
		case ends && asked:
			d.force()
		case ends:
			d.stop()
		}
		asked = asked || ends
	}
}
