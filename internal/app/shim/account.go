package shim

import (
	"maps"
	"os"
	"slices"

	"github.com/tfpool/tfpool/internal/app/own"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
	"github.com/tfpool/tfpool/proxy"
)

// beginAccount starts the run's account, if the settings ask for one, with what the daemon has answered.
func beginAccount(config *settings.Settings, prospect *workspace.Prospect, byDaemon proxy.Admission) own.Account {
	var lines []string
	for _, address := range slices.Sorted(maps.Keys(reattach.Parse(byDaemon.Reattach))) {
		lines = append(lines, address+` is served by the daemon, so "tfpool status" has its account.`)
	}
	for _, reason := range byDaemon.Fallbacks {
		lines = append(lines, own.LeftToCLIMessage+reason)
	}
	for _, candidate := range prospect.Providers {
		if why := sharing.WhyUnservable(prospect, candidate); why != "" && !slices.Contains(lines, own.LeftToCLIMessage+string(why)) {
			lines = append(lines, own.LeftToCLIMessage+string(why))
		}
	}
	return openAccount(config, prospect.Command, prospect.Dir, lines)
}

// accountForPlainRun writes the whole account of a run that nothing serves.
func accountForPlainRun(config *settings.Settings, command string, reason error) {
	dir, _ := os.Getwd()
	account := openAccount(config, command, dir, []string{own.LeftToCLIMessage + reason.Error()})
	_ = account.Finish("") // a file has all of it already, and a closed standard error is no reason to fail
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

// enter adds the account of a command that no daemon has heard of to what status shows.
func enter(config *settings.Settings, account ledger.Account) {
	if _, err := rundir.Make(config.Proxy.Dir); err == nil {
		_ = config.Book().Add(account) // it is only an estimate
	}
}
