package install

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Curable is a reason for a plain init, with what would remove it. That is "" if nothing would.
type Curable struct{ Reason, Cure string }

func (c Curable) Error() string { return c.Reason }

// CureOf returns what would have let tfpool supply an init's providers, or "" if nothing would.
func CureOf(reason error) string {
	if curable, ok := errors.AsType[Curable](reason); ok {
		return curable.Cure
	}
	return "correct that, if it is about this machine; otherwise upgrade tfpool, or report it"
}

var (
	errRefused    = errors.New("the CLI refuses the configuration, the lock file or a provider")
	errNoModules  = errors.New("the modules that the configuration calls are not installed")
	errStateStore = Curable{Reason: "the state is in a provider's state store, so init starts that provider"}
	errReadOnly   = Curable{"the lock file has to change, and -lockfile=readonly forbids that", "run init once without -lockfile=readonly, and commit the lock file"}
)

// Flags that the scratch runs get, and flags that have nothing to do with providers.
var (
	sharedFlags    = []string{"plugin-dir", "test-directory", "var", "var-file"}
	unrelatedFlags = []string{
		"backend", "backend-config", "cloud", "compact-warnings", "consolidate-errors", "consolidate-warnings", "force-copy", "get", "ignore-remote-version",
		"input", "json", "lock", "lock-timeout", "lockfile", "migrate-state", "no-color", "reconfigure", "upgrade",
	}
)

// checkCommand returns an error for a command line whose effect the scratch runs would not have.
func checkCommand(cmd cli.Command, dir workspace.Dir) error {
	for _, flag := range cmd.Flags {
		switch {
		case flag.Name == "from-module":
			return Curable{"-from-module brings the configuration only when init runs", "fetch the module in a step of its own"}
		case flag.Name == "var-file" && !dir.CanReadAgain(flag.Value):
			return Curable{"-var-file names a pipe, which cannot be read twice", "name a file"}
		case !slices.Contains(sharedFlags, flag.Name) && !slices.Contains(unrelatedFlags, flag.Name):
			return fmt.Errorf("tfpool does not know what the flag %.40q does", "-"+flag.Name)
		}
	}
	switch recorded, _ := dir.StateRecord(); {
	case len(cmd.Operands) > 0, cmd.Switch("upgrade") && cmd.Flag("lockfile") == "readonly":
		return errRefused
	case recorded.StateStore != nil:
		return errStateStore
	case providerlog.Wanted(dir.Env):
		return Curable{"the run wants the CLI's log", ledger.CureOfLog}
	}
	return nil
}

// flagsOf returns some of the user's flags for a run in another directory.
func (in *Init) flagsOf(names ...string) (args []string) {
	for _, flag := range in.Command.Flags {
		if flag.Name == "plugin-dir" || flag.Name == "var-file" {
			flag.Value = in.dir.Path(flag.Value)
		}
		if slices.Contains(names, flag.Name) {
			args = append(args, "-"+flag.Name+"="+flag.Value)
		}
	}
	return args
}

// isWellFormed keeps an entry of the user's from naming a path outside the directories that it is joined to.
func isWellFormed(e workspace.LockEntry) bool {
	_, err := workspace.Meets(e.Version, e.Version)
	return err == nil && displayName(e.Address) != "" && strings.Count(e.Address, "/") == 2
}

var stateStoreBlock = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bstate_store("\s*:|\s+"?\w+"?\s*\{)`) })

// mayHaveStateStore is for the first init, which has no record of one yet.
func (in *Init) mayHaveStateStore(file string) bool {
	text, _ := safefile.Read(file, workspace.MaxModuleFileSize)
	return bytes.Contains(text, []byte("state_store")) && stateStoreBlock().Match(text)
}
