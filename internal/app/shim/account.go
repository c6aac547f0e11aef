package shim

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/own"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/rundir"
)

// accountJournal begins the name of a journal that is for one run alone.
const accountJournal = "tfpool-account-"

// inheritedJournals are those of "tfpool time", which covers all the commands that its own command starts.
func inheritedJournals() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(ledger.JournalVariable)), func(path string) bool { return strings.HasPrefix(filepath.Base(path), accountJournal) })
}

func joinJournals(paths ...string) string {
	return strings.Join(slices.DeleteFunc(paths, func(path string) bool { return path == "" }), string(filepath.ListSeparator))
}

// NewJournal makes an empty one in the temp directory.
func NewJournal(prefix string) (string, error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return "", err
	}
	_ = file.Close() // nothing was written
	return filepath.Abs(file.Name())
}

// beginAccount starts the account of a run whose providers are served, if the settings ask for one.
func beginAccount(config *settings.Settings, command, dir string) own.Account {
	account := openAccount(config, command, dir, nil)
	if account.To == "" {
		return account
	}
	var err error
	if account.Journal, err = NewJournal(accountJournal); err != nil {
		warn(config, own.NoAccountMessage, err)
	}
	return account
}

func openAccount(config *settings.Settings, command, dir string, lines []string) own.Account {
	if config.Account == "" {
		return own.Account{}
	}
	account, err := own.BeginAccount(config.Account, command, dir, lines)
	if err != nil {
		logWarning(config, own.NoAccountMessage, err)
		tellPerson(own.NoAccountMessage, err.Error())
		return own.Account{}
	}
	return account
}

// record takes the whole account of a command that no proxy has heard of to status, to "tfpool time" and to the run's entry.
func record(config *settings.Settings, entry own.Account, account ledger.Account) {
	if len(account.Saved)+len(account.Avoidable)+len(account.Expected) > 0 {
		if _, err := rundir.Make(config.Proxy.Dir); err == nil {
			_ = config.Book().Add(account) // it is only an estimate
		}
	}
	journal := ledger.OpenJournal(joinJournals(inheritedJournals()...))
	defer journal.Close()
	journal.WriteAccount(rand.Text(), func() ledger.Account { return account })
	_ = entry.Finish(describe.Account(account)) // a closed standard error is no reason to fail
}

// recordPlainRun is record for a run that nothing serves.
func recordPlainRun(config *settings.Settings, command string, reason error) {
	dir, _ := os.Getwd()
	record(config, openAccount(config, command, dir, []string{own.LeftToCLIMessage + reason.Error()}), ledger.AccountOf(ledger.Cost{
		Provider: allProviders, Work: ledger.PlainRun, Reason: ledger.PlainRun, Cause: reason.Error(), Cure: ledger.CureOfFallback,
	}))
}

const allProviders = "all providers"
