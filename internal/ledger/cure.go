package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/trim"
)

// All of the advice on runs is in this file. None of it may change whom a provider acts as, or
// weaken a guarantee. A cost that has no such cure is an expected one, and its cure is "".
// Where there is something to paste, it comes last, after a colon.

// The cures that package shim gives too.
const (
	CureOfLog      = "run: unset TF_LOG TF_LOG_PROVIDER"
	CureOfWrapper  = "if it only passes its arguments on, run: export TFPOOL_TRUST_WRAPPER=1"
	CureOfFallback = "correct that; to have such a run fail with the reason, run: export TFPOOL_STRICT=1"
)

const (
	cureOfWarning   = "correct what the CLI's warning about the provider block says"
	cureOfFullCache = "keep cache-dir from being cleaned, and give fewer providers and versions the same one"
	cureOfHashing   = "run init through the shim, in place of a plain init or a restored .terraform: its packages need no new hash"
	cureOfVersion   = "upgrade tfpool, whose profiles follow the providers' major versions"
)

// Settings are those that a cure may have to change.
type Settings struct {
	// File is the settings file, whether or not it exists. It is "" in an embedder's proxy.
	File string
	// NeedsRestart is set for a daemon that no shim replaces when the settings change.
	NeedsRestart bool
	// Log is the path of the log.
	Log                         string
	MaxBackends                 int
	MaxMemory, MaxBackendMemory int64
	IdleTimeout                 time.Duration
}

// Set returns the cure that is a line for the settings file.
func (s Settings) Set(line string) string {
	switch {
	case s.File == "":
		return "use these settings: " + line
	case s.NeedsRestart:
		return fmt.Sprintf("restart the daemon with this in %s: %s", s.File, line)
	}
	return fmt.Sprintf("set this in %s: %s", s.File, line)
}

// cureOfEnding is for a backend that has ended before a session could use it again. It doubles the limit.
func (s Settings) cureOfEnding(ending string, width key.Width) string {
	switch ending {
	case "idle-timeout":
		if width == key.Portable { // a pinned backend ends early whatever the setting is
			return "if a backend may hold credentials for that long, " + s.Set(fmt.Sprintf("idle-timeout = %q", 2*s.IdleTimeout))
		}
	case "max-backend-memory":
		return s.Set(fmt.Sprintf(`max-backend-memory = "%dMiB"`, 2*s.MaxBackendMemory>>20))
	case "max-memory":
		return "if the machine has that much, " + s.Set(fmt.Sprintf(`max-memory = "%dMiB"`, s.MaxMemory>>20*3/2+1))
	case "room", "taken-back":
		return s.Set(fmt.Sprint("max-backends = ", 2*s.MaxBackends))
	}
	return ""
}

func (Settings) cureOfPlainRun(reason sharing.Reason) string {
	return map[sharing.Reason]string{
		sharing.Wrapper:  CureOfWrapper,
		sharing.RunsInit: "in the provisioner, call the CLI by its name alone",
		sharing.FewFiles: "as root, or in the container's settings, raise the limit: ulimit -n 65536",
	}[reason]
}

func (u *Use) cureByAudit() string {
	return fmt.Sprintf("to see whether it can be shared, run this in the workspace: tfpool audit -- %s plan", u.CLI)
}

func (u *Use) cureOfPrivate(reason sharing.Reason) string {
	switch {
	case u.MayWrite: // it would be private anyway
	case reason == sharing.WantsLog && u.Profile.Vouched && !u.Profile.Private:
		return CureOfLog
	case reason == sharing.NotVouched:
		return u.cureByAudit()
	case reason == sharing.NoDaemon:
		return fmt.Sprintf("correct the reason that this shows: grep 'cannot serve' %q", u.run.ledger.settings.Log)
	}
	return ""
}

// cureOfDifferences has a cure only if every difference is one that says nothing about an identity.
func (u *Use) cureOfDifferences(differences []key.Part) string {
	all := func(test func(key.Part) bool) bool {
		return !slices.ContainsFunc(differences, func(part key.Part) bool { return !test(part) })
	}
	isLabel := func(part key.Part) bool { return part.LabelsRun() && !profile.IsCredential(u.Profile, part.Name) }
	if all(isLabel) {
		var names []string
		for _, part := range differences {
			names = append(names, strconv.Quote(part.Name))
		}
		line := "ignored-variables = [" + strings.Join(names, ", ") + "]"
		if u.Profile.Vouched { // otherwise a provider block would vouch for it
			line = fmt.Sprintf("provider %q { %s }", u.Source, line)
		}
		return "to run the provider without this label of the run, " + u.run.ledger.settings.Set(line)
	}
	if !u.Profile.Portable && all(func(part key.Part) bool { return part.OnlyInPinnedKeys() || isLabel(part) }) {
		return u.cureByAudit()
	}
	return ""
}

func (u *Use) cureOfWholeSchema(err error) string {
	switch {
	case errors.Is(err, trim.ErrAssumed):
		return "run tfpool in the CLI's own container, without assume-own-context"
	case errors.Is(err, trim.ErrWrittenLate):
		return "finish writing the configuration before the run starts"
	case errors.Is(err, safefile.ErrTooLarge):
		return "split the configuration or the state"
	case errors.Is(err, safefile.ErrNotRegular), errors.Is(err, fs.ErrPermission):
		return "make it a regular file that this user can read"
	case errors.Is(err, trim.ErrPullFailed):
		return fmt.Sprintf("to see why, run this in the workspace: %s state pull >/dev/null", u.CLI)
	}
	return ""
}
