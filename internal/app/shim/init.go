package shim

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// checkedVersions are the CLIs whose way of installing providers the tests compare with tfpool's.
var checkedVersions = map[cli.Flavour][]string{cli.Terraform: {"1.5.", "1.15."}, cli.OpenTofu: {"1.11."}}

// harmlessFlags change nothing about providers that tfpool does not follow, and move no state.
var harmlessFlags = []string{
	"backend", "backend-config", "compact-warnings", "get", "input", "lock", "lock-timeout", "lockfile", "no-color", "plugin-dir", "reconfigure", "var", "var-file",
}

// tryInit runs init without the providers that it would only link or find installed, and links those itself.
//
// Modules arrive during init and can bring new constraints, so only afterwards is it known whether the
// result is the plain one. Until then the output is held back. If done is false, none was shown, and init must run plain.
func tryInit(config *settings.Settings, cliPath string, args []string, cmd cli.Command) (code int, done bool) {
	in, err := foreseeInit(config, cliPath, args, cmd)
	if err != nil || len(in.Placements) == 0 {
		return 0, false
	}
	entries := reattach.Entries{}
	for _, p := range in.Placements {
		entries[p.Address] = reattach.Unserved()
	}
	trial, err := runHeldBack(cliPath, args, Environment(config, entries.String(), true))
	if err != nil {
		return 0, false
	}
	switch {
	case trial.code != 0 || bytes.Contains(trial.stdout.Bytes(), []byte("Enter a value")):
		err = errors.New("it failed, or has a question")
	default:
		err = in.Finish()
	}
	if err == nil {
		trial.show()
		return 0, true
	}
	if undoErr := in.Undo(); undoErr != nil {
		fmt.Fprintf(os.Stderr, "tfpool: init could not start again: %q: restore the lock file, and set %s=1\n", undoErr, settings.Variable("plain-init"))
		return 1, true
	}
	if trial.interrupted {
		trial.show()
		return max(trial.code, 1), true
	}
	return 0, false
}

func foreseeInit(config *settings.Settings, cliPath string, args []string, cmd cli.Command) (*workspace.Installation, error) {
	_, started, err := caller.OfPid(os.Getpid())
	if err != nil {
		return nil, err
	}
	here, program := started, cli.Identify(cliPath)
	if cmd.Chdir != "" {
		if here, err = started.In(cmd.Chdir); err != nil {
			return nil, err
		}
	}
	switch {
	case program.Wraps:
		return nil, errors.New("the CLI is behind a wrapper, which may not bear being run twice")
	case isatty.IsTerminal(os.Stdout.Fd()) || providerlog.Wanted(started.Env):
		return nil, errors.New("someone is watching the output as it comes")
	case key.MentionsDescriptor(started.Env, args) || !canRepeat(here, cmd):
		return nil, errors.New("the command line needs a plain init")
	}
	in, err := workspace.ForeseeInit(started, here, program.Flavour, cmd)
	if err != nil || len(in.Placements) == 0 {
		return in, err
	}
	disk := config.Cache()
	version := cli.Version(cliPath, disk)
	if !slices.ContainsFunc(checkedVersions[program.Flavour], func(series string) bool { return strings.HasPrefix(version, series) }) || strings.Contains(version, "-") {
		return nil, errors.New("this version of the CLI has not been checked")
	}
	hasher, usersOwn := catalog.NewHasher(disk), usersOwnEntries(config)
	in.Placements = slices.DeleteFunc(in.Placements, func(p workspace.Placement) bool {
		if usersOwn.Cover(p.Address) {
			return true
		}
		p.Dir = p.From
		_, err := hasher.Check(p.Provider)
		return err != nil
	})
	return in, nil
}

// canRepeat reports whether a command line is one that tfpool follows, and would do the same a second time.
func canRepeat(c *caller.Caller, cmd cli.Command) bool {
	return len(cmd.Operands) == 0 && !slices.ContainsFunc(cmd.Flags, func(flag cli.Flag) bool {
		namesFile := flag.Name == "backend-config" || flag.Name == "var-file"
		return !slices.Contains(harmlessFlags, flag.Name) && flag != cli.Flag{Name: "upgrade", Value: "false"} || namesFile && !c.CanReadAgain(flag.Value)
	})
}
