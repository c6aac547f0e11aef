package shim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/own"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

const retryInterval = 20 * time.Millisecond

// errNoRoom fails a run. Any other error makes it plain.
type errNoRoom string

func (e errNoRoom) Error() string { return string(e) }

// Admission is what the daemon and the run's own proxy serve, together.
type Admission struct {
	server.Admission
	// NoDaemon is set if the daemon serves nothing, so that entries inherited from it must go.
	NoDaemon bool
	// Wrapper is set if the run is plain because the program behind the shim is not trusted.
	Wrapper bool
	// Links is a directory to put ahead on PATH, or "".
	Links string
	// Journal is the file for the run's account, or "".
	Journal string
}

// Admit has this process's providers served: shared ones by the daemon, which it starts if
// need be, and private ones by a proxy of its own. With no daemon, that proxy serves all.
func Admit(config *settings.Settings, cliPath string, args []string) (admission Admission, err error) {
	if runtime.GOOS != "linux" {
		return admission, fmt.Errorf("the pool needs Linux, and this is %s", runtime.GOOS)
	}
	_, self, err := caller.OfPid(os.Getpid())
	if err != nil {
		return admission, err
	}
	prospect, err := workspace.Inspect(self, cliPath, args, config.TrustWrapper)
	if err != nil {
		return admission, err
	}
	inherited, usersOwn := os.Getenv(reattach.Variable), usersOwnEntries(config)
	prospect.Providers = slices.DeleteFunc(prospect.Providers, func(c workspace.Candidate) bool { return usersOwn.Cover(c.Address) })
	hasEntries := slices.ContainsFunc(slices.Collect(maps.Values(reattach.Parse(inherited))), config.Serves)
	if len(prospect.Providers) == 0 && !hasEntries {
		if prospect.PredatesLockFiles {
			return admission, errors.New("the workspace is from Terraform 0.13 or older, which writes no lock file to check providers against: use 0.14 or later")
		}
		return admission, nil
	}

	request := own.Request{Pid: os.Getpid(), Prospect: prospect, AskForRoom: true, Account: beginAccount(config, prospect.Command, prospect.Dir)}
	defer func() {
		if err != nil {
			_, _ = os.RemoveAll(request.Links), os.Remove(request.Account.Journal)
		}
	}()
	admission.Journal, prospect.Journals = request.Account.Journal, joinJournals(append(inheritedJournals(), request.Account.Journal)...)
	shared, err := askDaemon(config, control.ShareRequest{
		Prospect: prospect, Demands: config.Demands(), HasEntries: hasEntries, Version: control.Version(), Settings: config.Fingerprint(),
		WouldStart: config.Proxy.Share != sharing.AmongNone,
	})
	admission.Admission, request.Referrals = shared.Admission, shared.Private
	if err != nil && !errors.Is(err, errNoneWanted) {
		warn(config, control.NoDaemonMessage, err)
		request.AskForRoom = false
	}
	if admission.NoDaemon = err != nil || shared.Refusal != ""; admission.NoDaemon {
		for _, candidate := range prospect.Providers {
			referral := sharing.Referral{Candidate: candidate}
			if limits, limited := shared.Limits[candidate.Source]; limited {
				p := config.Profile(candidate.Source)
				p.MaxCalls, p.MaxCallsPerSecond = cmp.Or(p.MaxCalls, limits.Calls), cmp.Or(p.MaxCallsPerSecond, limits.PerSecond)
				referral.Profile = p
			}
			request.Referrals = append(request.Referrals, referral)
		}
	}
	mayRunInit := prospect.Wrapper || prospect.RunsInitByPath
	admission.NoDaemon, admission.Wrapper = admission.NoDaemon || mayRunInit, prospect.Wrapper
	if prospect.RunsCommands && prospect.MayWrite && !mayRunInit {
		if request.Links, err = makeLinks(); err != nil {
			return admission, err
		}
	}
	admission.Links = request.Links
	err = addOwnProxy(config, request, &admission.Admission)
	own.AwaitTeardowns(prospect.Providers)
	return admission, err
}

func usersOwnEntries(config *settings.Settings) reattach.Entries {
	ours := func(entry reattach.Entry) bool { return entry.ForOneRun || config.Serves(entry) }
	return reattach.Parse(reattach.Rewrite(os.Getenv(reattach.Variable), ours, ""))
}

// spareHashing returns the entries for a command that starts no provider. It needs no
// daemon. On any problem it returns none, and the CLI makes its own checks.
func spareHashing(config *settings.Settings, cliPath string, args []string, command string) (admission Admission) {
	_, self, err := caller.OfPid(os.Getpid())
	if err != nil {
		return admission
	}
	prospect, err := workspace.Inspect(self, cliPath, args, config.TrustWrapper)
	if err != nil {
		return admission
	}
	entries, unhashed := catalog.NewHasher(config.Cache()).Unserved(prospect)
	admission.Reattach = usersOwnEntries(config).Besides(entries).String()
	var account ledger.Account
	for _, source := range unhashed {
		ledger.Add(&account, ledger.AccountOf(ledger.Cost{
			Provider: string(source), Work: ledger.PlainRun, Reason: ledger.PlainRun, Cause: "its hash is not remembered, so the CLI may hash it",
			Cure: "run this in the workspace: tfpool warm .",
		}))
	}
	record(config, openAccount(config, command, prospect.Dir, nil), account)
	// An inherited entry would hide a changed package. It stays if it may stand in for one that is not installed.
	admission.NoDaemon = len(prospect.Providers) > 0 && !slices.ContainsFunc(prospect.Providers, func(c workspace.Candidate) bool {
		_, err := c.Executable()
		return err != nil
	})
	return admission
}

// addOwnProxy starts a proxy if any provider is referred to it or there are links to remove or an account to
// write, and adds what that serves.
func addOwnProxy(config *settings.Settings, request own.Request, admission *server.Admission) error {
	if len(request.Referrals) == 0 && request.Links == "" && request.Account.Journal == "" {
		return nil
	}
	private, err := own.Start(config, request)
	switch {
	case private.TimedOut != "":
		return errNoRoom(private.TimedOut)
	case private.Error != "":
		return errors.New(private.Error)
	}
	admission.Reattach = reattach.Rewrite(admission.Reattach, func(reattach.Entry) bool { return false }, private.Reattach)
	admission.Fallbacks = append(admission.Fallbacks, private.Fallbacks...)
	return err
}

var errNoneWanted = errors.New(`no daemon is running, and share is "none"`)

func askDaemon(config *settings.Settings, request control.ShareRequest) (control.ShareResponse, error) {
	client := control.Client{Dir: config.Proxy.Dir, HeaderTimeout: control.AliveTimeout}
	for deadline := time.Now().Add(control.AliveTimeout); ; {
		response, err := client.Share(request)
		switch {
		case time.Now().After(deadline):
			return response, err
		case response.Leaving, errors.Is(err, control.ErrHungUp), errors.Is(err, control.ErrOlder) && request.WouldStart && client.StopOlder():
			time.Sleep(retryInterval)
		case errors.Is(err, control.ErrNotRunning) && config.Proxy.Share == sharing.AmongNone:
			return response, errNoneWanted
		case errors.Is(err, control.ErrNotRunning):
			// A daemon that is starting or exiting holds the directory for a moment.
			if err := startDaemon(config, client, deadline); err != nil && strings.Contains(err.Error(), rundir.ErrInUse.Error()) {
				time.Sleep(10 * retryInterval)
			} else if err != nil {
				return response, err
			} else {
				request.WouldStart = false
			}
		default:
			return response, err
		}
	}
}

func startDaemon(config *settings.Settings, client control.Client, deadline time.Time) error {
	dir, err := rundir.Make(config.Proxy.Dir)
	if err != nil {
		return err
	}
	return control.StartDaemon(rundir.LogIn(dir), config.ForDaemon(), deadline, func() bool {
		_, err := client.Reattach()
		return errors.Is(err, control.ErrNotRunning)
	})
}
