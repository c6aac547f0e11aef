package proxy

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/trim"
)

// All of the account's advice is in this file. None of it may change whom a provider acts as, or
// weaken a guarantee. A cost that has no such cure is an expected one, and its cure is "".

const (
	cureByAudit     = `run "tfpool audit -- terraform plan", which shows whether the provider can be shared, and across directories`
	cureOfLog       = "unset TF_LOG and TF_LOG_PROVIDER"
	cureOfWarning   = "correct what the CLI's warning about the provider block says"
	cureOfFullCache = "keep cache-dir from being cleaned, and give fewer providers and versions the same one"
)

// cureOfEnding is for a backend that has ended before a session could use it again.
func cureOfEnding(ending string, width key.Width) string {
	switch ending {
	case "idle-timeout":
		if width == key.Portable { // a pinned backend ends early whatever the setting is
			return "raise idle-timeout, if a backend may hold credentials for that long"
		}
	case "max-backend-memory", "max-memory":
		return "raise " + ending
	case "room":
		return "raise max-backends"
	case "taken-back":
		return "raise max-backends and max-memory"
	}
	return ""
}

func (u *use) cureOfPrivate(reason sharing.Reason) string {
	switch {
	case u.run.mayWrite: // it would be private anyway
	case reason == sharing.WantsLog && u.provider.profile.Vouched && !u.provider.profile.Private:
		return cureOfLog
	case reason == sharing.NotVouched:
		return cureByAudit
	case reason == sharing.NoDaemon:
		return "correct what tfpool.log, in dir, gives as the reason"
	}
	return ""
}

// cureOfDifferences has a cure only if every difference is one that says nothing about an identity.
func (u *use) cureOfDifferences(differences []key.Part) string {
	profile := u.provider.profile
	all := func(test func(key.Part) bool) bool {
		return !slices.ContainsFunc(differences, func(part key.Part) bool { return !test(part) })
	}
	isLabel := func(part key.Part) bool { return part.LabelsRun() && !profile.IsCredential(part.Name) }
	switch {
	case all(isLabel) && profile.Vouched:
		return fmt.Sprintf("to run the provider without this label of the run, add it to ignored-variables in the settings of provider %q", u.provider.source)
	case all(isLabel): // a provider block would also vouch for the provider
		return "to run providers without this label of the run, add it to ignored-variables at the top level of the settings"
	case !profile.Portable && all(func(part key.Part) bool { return part.OnlyInPinnedKeys() || isLabel(part) }):
		return cureByAudit
	}
	return ""
}

func cureOfWholeSchema(err error) string {
	switch {
	case errors.Is(err, errAssumed):
		return "run tfpool in the CLI's own container, without assume-own-context"
	case errors.Is(err, trim.ErrWrittenLate):
		return "finish writing the configuration before the run starts"
	case errors.Is(err, safefile.ErrTooLarge):
		return "split the configuration or the state"
	case errors.Is(err, safefile.ErrNotRegular), errors.Is(err, fs.ErrPermission):
		return "make it a regular file that this user can read"
	case errors.Is(err, trim.ErrPullFailed):
		return `run "state pull" by hand to see why`
	}
	return ""
}
