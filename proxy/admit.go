package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// ErrStopping is returned by Admit and AdmitCommand once Drain or Close has begun.
var ErrStopping = errors.New("tfpool is stopping")

// Launch is a process that is about to become, or to start, the CLI.
type Launch struct {
	Pid int `json:"pid"`
	// CLI is the program's path, and Args its arguments without its name.
	CLI  string   `json:"cli"`
	Args []string `json:"args"`
	// TrustWrapper says that CLI, if it is a script or a launcher, only passes its arguments
	// on. Any other wrapper may run "init", which installs nothing through a proxy, so it is not served.
	TrustWrapper bool `json:"trust_wrapper,omitempty"`
}

// Admission holds until the process of its Launch exits.
type Admission struct {
	// Reattach holds the entries to add to TF_REATTACH_PROVIDERS.
	Reattach string `json:"reattach"`
	// Fallbacks say why providers are left to the CLI, which refuses them if they are at fault.
	Fallbacks []string `json:"fallbacks"`
	// RunsCommands is set if a provisioner might launch another CLI.
	RunsCommands bool `json:"runs_commands"`
}

// Admit serves the providers that a workspace has installed, after the checks
// that the CLI leaves out for a reattached one. On an error, run the CLI plain.
func (p *Proxy) Admit(ctx context.Context, launch Launch) (admission Admission, err error) {
	err = p.untilExit(launch.Pid, func(id caller.ID, started *caller.Caller) (release func(), err error) {
		admission, release, err = p.admitWhole(ctx, id, started, launch)
		return release, err
	})
	return admission, err
}

// AdmitShared is Admit for tfpool's shim, which has read the workspace itself and can start
// a proxy of the run's own. It serves the providers that may be shared, and refers the others to that proxy.
func (p *Proxy) AdmitShared(ctx context.Context, pid int, prospect *workspace.Prospect) (admission Admission, private []sharing.Referral, err error) {
	err = p.untilExit(pid, func(id caller.ID, started *caller.Caller) (release func(), err error) {
		if trait := caller.DiffersFromSelf(pid); trait != "" {
			return nil, fmt.Errorf("the daemon has other %s than the caller", trait)
		}
		var shared []sharing.Referral
		shared, private = p.sort(id, started, prospect)
		// An entry that the run has inherited from this proxy serves as well as a new one.
		inherited := p.usersOwnEntries(started)
		shared = slices.DeleteFunc(shared, func(r sharing.Referral) bool { return inherited.Cover(r.Address) })
		admission, release, err = p.serveRun(ctx, id, started, prospect, shared)
		return release, err
	})
	return admission, private, err
}

// AdmitReferred is Admit for a proxy from NewOwn. It serves the providers that are referred to it.
func (p *Proxy) AdmitReferred(ctx context.Context, pid int, prospect *workspace.Prospect, referrals []sharing.Referral) (admission Admission, err error) {
	err = p.untilExit(pid, func(id caller.ID, started *caller.Caller) (release func(), err error) {
		referrals = slices.DeleteFunc(referrals, func(r sharing.Referral) bool {
			facts := p.factsAbout(cmp.Or(r.Profile, p.profileFor(r.Source)))
			facts.BeforeStart, facts.Unservable = true, sharing.WhyUnservable(prospect, r.Candidate)
			return p.leftToCLI(r.Source, pid, sharing.Decide(facts))
		})
		admission, release, err = p.serveRun(ctx, id, started, prospect, referrals)
		return release, err
	})
	return admission, err
}

// untilExit calls admit with a process's context, and calls what admit returns when the process has exited.
func (p *Proxy) untilExit(pid int, admit func(caller.ID, *caller.Caller) (release func(), err error)) error {
	if err := p.register.source.checkAdmits(); err != nil {
		return err
	}
	id, started, err := caller.OfPid(pid)
	if err != nil {
		return err
	}
	release, err := admit(id, started)
	if err != nil {
		return err
	}
	if !p.spawn(func() { id.AwaitExit(p.life); release() }) {
		release()
		return ErrStopping
	}
	return nil
}

// AdmitCommand is Admit for a CLI that this process is about to start. It reads cmd's
// Path, Args, Dir and Env, and changes nothing. Append variable, which has the form
// "NAME=value", to the command's environment, and call release when the command has ended.
//
// Providers that cannot be served are logged, and left to the CLI. So are all of them for
// "init". Commands that launch none, such as "output", are only spared the hashing. On an error, run the command as it is.
func (p *Proxy) AdmitCommand(ctx context.Context, cmd *exec.Cmd) (variable string, release func(), err error) {
	if err := errors.Join(cmd.Err, p.register.source.checkAdmits()); err != nil {
		return "", nil, err
	}
	started, err := caller.OfCommand(cmd)
	if err != nil {
		return "", nil, err
	}
	admission, release := Admission{}, func() {}
	launch := Launch{Pid: os.Getpid(), CLI: started.Path(cmd.Path), Args: started.Args[1:]}
	if command := cli.ParseCommand(launch.Args, started.Env); command.OnlyHashes() {
		if prospect, err := workspace.Foresee(started, launch.CLI, launch.Args, false); err == nil {
			admission.Reattach = p.usersOwnEntries(started).Besides(p.catalog.Unserved(prospect)).String()
		}
	} else if command.UsesProviders() {
		if admission, release, err = p.admitWhole(ctx, caller.ID{Pid: launch.Pid}, started, launch); err != nil {
			return "", nil, err
		}
	}
	for _, reason := range admission.Fallbacks {
		p.log.Warn("leaving a provider to the CLI", "reason", reason)
	}
	return reattach.Variable + "=" + reattach.Rewrite(started.Env.Get(reattach.Variable), p.isStale, admission.Reattach), release, nil
}

// isStale reports an entry that was made for another run, or by a daemon that is gone.
func (p *Proxy) isStale(entry reattach.Entry) bool {
	return entry.ForOneRun || filepath.Dir(entry.Addr.String) == p.dirPath() && !p.pidLasts(entry.Pid)
}
