package shim

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/proxy"
)

const (
	// daemonTimeout is how long a daemon may take to start, or to show that it is alive.
	daemonTimeout = 10 * time.Second
	retryInterval = 20 * time.Millisecond
)

// Admit asks the daemon to serve this process, and starts one if need be.
func Admit(config *settings.Settings, cliPath string, args []string) (proxy.Admission, error) {
	if runtime.GOOS != "linux" {
		return proxy.Admission{}, fmt.Errorf("the pool needs Linux, and this is %s", runtime.GOOS)
	}
	client := control.Client{Dir: config.Proxy.Dir, HeaderTimeout: daemonTimeout}
	request := control.AdmitRequest{Launch: proxy.Launch{CLI: cliPath, Args: args, TrustWrapper: config.TrustWrapper}, Demands: config.Demands()}
	for _, entry := range reattach.Parse(os.Getenv(reattach.Variable)) {
		request.HasEntries = request.HasEntries || config.Serves(entry)
	}
	for deadline := time.Now().Add(daemonTimeout); ; {
		response, err := client.Admit(request)
		switch {
		case time.Now().After(deadline):
			return response.Admission, err
		case response.Leaving, errors.Is(err, control.ErrHungUp):
			time.Sleep(retryInterval)
		case errors.Is(err, control.ErrNotRunning):
			// One that is on its way in or out holds the directory for a moment.
			if err := start(config, client, deadline); err != nil && strings.Contains(err.Error(), rundir.ErrInUse.Error()) {
				time.Sleep(10 * retryInterval)
			} else if err != nil {
				return proxy.Admission{}, err
			}
		default:
			return response.Admission, err
		}
	}
}

func start(config *settings.Settings, client control.Client, deadline time.Time) error {
	dir, err := rundir.Make(config.Proxy.Dir)
	if err != nil {
		return err
	}
	return control.StartDaemon(rundir.LogIn(dir), config.ForDaemon(), deadline, func() bool {
		_, err := client.Reattach()
		return errors.Is(err, control.ErrNotRunning)
	})
}

// logFallback records a fallback that no daemon knows of. Programs parse the
// CLI's output, so only a person at a terminal is told of a log that cannot be written.
func logFallback(config *settings.Settings, reason error) {
	for _, candidate := range []string{config.Proxy.Dir, rundir.Default()} {
		if dir, err := rundir.Make(candidate); err == nil {
			config.Logger(rundir.LogIn(dir)).Warn(control.FallbackMessage, "pid", os.Getpid(), "reason", reason)
			return
		}
	}
	if isatty.IsTerminal(os.Stderr.Fd()) {
		fmt.Fprintf(os.Stderr, "tfpool: %s: %q\n", control.FallbackMessage, reason)
	}
}
