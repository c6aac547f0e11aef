package shim

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/tfpool/tfpool/internal/autostart"
	"github.com/tfpool/tfpool/internal/daemon"
	"github.com/tfpool/tfpool/internal/logfile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/proxy"
)

const (
	// patience is how long a daemon may take to start, or to show that it is alive.
	patience      = 10 * time.Second
	retryInterval = 20 * time.Millisecond
)

// Admit asks the daemon to serve this process, and starts one if need be.
func Admit(config *settings.Settings, cli string, args []string) (proxy.Admission, error) {
	if runtime.GOOS != "linux" {
		return proxy.Admission{}, fmt.Errorf("the pool needs Linux, and this is %s", runtime.GOOS)
	}
	client := daemon.Client{Dir: config.Proxy.Dir, Alertness: patience}
	application := daemon.Application{Launch: proxy.Launch{CLI: cli, Args: args}, Demands: config.Demands()}
	for _, entry := range reattach.Parse(os.Getenv(reattach.Variable)) {
		application.HasEntries = application.HasEntries || config.Serves(entry)
	}
	for deadline := time.Now().Add(patience); ; {
		verdict, err := client.Admit(application)
		switch {
		case time.Now().After(deadline):
			return verdict.Admission, err
		case verdict.Leaving, errors.Is(err, daemon.ErrHungUp):
			time.Sleep(retryInterval)
		case errors.Is(err, daemon.ErrNotRunning):
			// One that is on its way in or out holds the directory for a moment.
			if err := start(config, client, deadline); err != nil && strings.Contains(err.Error(), rundir.ErrInUse.Error()) {
				time.Sleep(10 * retryInterval)
			} else if err != nil {
				return proxy.Admission{}, err
			}
		default:
			return verdict.Admission, err
		}
	}
}

func start(config *settings.Settings, client daemon.Client, deadline time.Time) error {
	dir, err := rundir.Make(config.Proxy.Dir)
	if err != nil {
		return err
	}
	return autostart.Start(logfile.In(dir), config.ForDaemon(), deadline, func() bool {
		_, err := client.Reattach()
		return errors.Is(err, daemon.ErrNotRunning)
	})
}

// logFallback records a fallback that no daemon knows of. Programs parse the
// CLI's output, so only a person at a terminal is told of a log that cannot be written.
func logFallback(config *settings.Settings, reason error) {
	for _, candidate := range []string{config.Proxy.Dir, rundir.Default()} {
		if dir, err := rundir.Make(candidate); err == nil {
			config.Logger(logfile.In(dir)).Warn(daemon.FallbackMessage, "pid", os.Getpid(), "reason", reason)
			return
		}
	}
	if isatty.IsTerminal(os.Stderr.Fd()) {
		fmt.Fprintf(os.Stderr, "tfpool: %s: %q\n", daemon.FallbackMessage, reason)
	}
}
