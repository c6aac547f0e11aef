// Package shim stands in for the CLI: it gets a run admitted, and becomes the real one.
package shim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
)

// ErrNoCLI reports that there is nothing to run.
var ErrNoCLI = errors.New("cannot run the CLI")

// Run replaces this process by the CLI, so that its terminal, signals and exit
// code are the CLI's own. It returns only with an error. Settings that failed
// to load, as badSettings says, are one more reason to fall back.
func Run(config *settings.Settings, badSettings error, name string, args []string) error {
	cmd := cli.ParseCommand(args, environ.New(os.Environ()))
	cliPath, trail, err := findCLI(name, args)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoCLI, err)
	}

	var admission Admission
	switch {
	case config.Disable:
	case cmd.Installs() && runtime.GOOS == "linux":
		return runInit(config, badSettings, cliPath, trail, args, cmd)
	case cmd.OnlyHashes() && badSettings == nil:
		admission = spareHashing(config, cliPath, args, cmd.Name)
	case cmd.UsesProviders():
		if err = badSettings; err == nil {
			admission, err = Admit(config, cliPath, args)
		}
		if _, noRoom := errors.AsType[errNoRoom](err); noRoom || errors.Is(err, settings.ErrLimitsLost) {
			return err
		} else if err != nil {
			if !logWarning(config, control.FallbackMessage, err) && badSettings == nil {
				tellPerson(control.FallbackMessage, err.Error())
			}
			recordPlainRun(config, cmd.Name, err)
			admission = Admission{Admission: server.Admission{Fallbacks: append(admission.Fallbacks, err.Error())}, NoDaemon: true}
		}
		if config.Strict && len(admission.Fallbacks) > 0 {
			return fmt.Errorf("not falling back to the plain CLI, as %s is set: %q", settings.Variable("strict"), strings.Join(admission.Fallbacks, "; "))
		}
	}

	switch {
	case config.Disable:
	case badSettings != nil && (cmd.UsesProviders() || cmd.OnlyHashes()):
		tellPerson(control.FallbackMessage, badSettings.Error())
	case admission.Wrapper:
		tellPerson(control.FallbackMessage, string(sharing.Wrapper))
	}

	// Through a pool, init would install and lock nothing.
	plain := config.Disable || cmd.Name == "init" || admission.NoDaemon
	env := Environment(config, admission.Reattach, plain)
	if cmd.UsesProviders() && admission.Reattach != "" && providerlog.Wanted(environ.New(env)) {
		providerlog.ShareStderr()
	}
	env = with(env, ledger.JournalVariable, joinJournals(append(inheritedJournals(), admission.Journal)...))
	if admission.Links != "" {
		env = with(env, "PATH", admission.Links+string(filepath.ListSeparator)+os.Getenv("PATH"))
	}
	return fmt.Errorf("%w: %q: %w", ErrNoCLI, cliPath, become(cliPath, args, with(env, trailVariable, trail)))
}

// Environment returns this process's, with the entries of this run in place of
// those of a run around it. The user's own stay, but for those of this pool
// if the run is to be plain, or their daemon is gone.
func Environment(config *settings.Settings, entries string, plain bool) []string {
	inherited := os.Getenv(reattach.Variable)
	value := reattach.Rewrite(inherited, func(entry reattach.Entry) bool {
		return entry.ForOneRun || config.Serves(entry) && (plain || !reattach.Alive(entry.Pid))
	}, entries)
	if value == inherited {
		return os.Environ()
	}
	return with(os.Environ(), reattach.Variable, value)
}

// with sets a variable, or unsets it if value is "".
func with(env []string, name, value string) []string {
	if env = environ.Environ(env).Without([]string{name}); value != "" {
		env = append(env, name+"="+value)
	}
	return env
}
