package shim

import (
	"bytes"
	"fmt"
	"os"

	"github.com/mattn/go-isatty"

	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/rundir"
)

// logWarning records what no daemon knows of, and reports whether there was a log to write to.
func logWarning(config *settings.Settings, message string, reason error) bool {
	var record bytes.Buffer
	config.Logger(&record).Warn(message, "pid", os.Getpid(), "reason", reason)
	for _, candidate := range []string{config.Proxy.Dir, rundir.Default()} {
		dir, err := rundir.Make(candidate)
		if err == nil {
			_, err = rundir.LogIn(dir).Write(record.Bytes()) // the reason may be that this very directory is full
		}
		if err == nil {
			return true
		}
	}
	return false
}

// warn logs a warning, or tells a person if there is no log.
func warn(config *settings.Settings, message string, reason error) {
	if !logWarning(config, message, reason) {
		tellPerson(message, reason.Error())
	}
}

// tellPerson writes one line to a terminal. Programs parse the CLI's output, so they
// get nothing. One that gives the CLI a terminal is known by TF_IN_AUTOMATION.
func tellPerson(message, reason string) {
	if isatty.IsTerminal(os.Stderr.Fd()) && os.Getenv("TF_IN_AUTOMATION") == "" {
		fmt.Fprintf(os.Stderr, "tfpool: %s: %s\n", message, describe.Printable(reason))
	}
}
