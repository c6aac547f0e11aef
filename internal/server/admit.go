package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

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
func (s *Server) Admit(ctx context.Context, launch Launch) (admission Admission, err error) {
	err = s.untilExit(launch.Pid, "", func(who applicant) (release func(), err error) {
		admission, release, err = s.admitWhole(ctx, who, launch)
		return release, err
	})
	return admission, err
}

// AdmitShared is Admit for tfpool's shim, which has read the workspace itself and can start
// a proxy of the run's own. It serves the providers that may be shared, and refers the others to that proxy.
func (s *Server) AdmitShared(ctx context.Context, pid int, prospect *workspace.Prospect) (admission Admission, private []sharing.Referral, err error) {
	err = s.untilExit(pid, prospect.Journals, func(who applicant) (release func(), err error) {
		if trait := caller.DiffersFromSelf(pid); trait != "" {
			return nil, fmt.Errorf("the daemon has other %s than the caller", trait)
		}
		var shared []sharing.Referral
		shared, private = s.sort(who, prospect)
		// An entry that the run has inherited from this proxy serves as well as a new one.
		inherited := s.usersOwnEntries(who.started)
		shared = slices.DeleteFunc(shared, func(r sharing.Referral) bool { return inherited.Cover(r.Address) })
		admission, release, err = s.serveRun(ctx, who, prospect, shared)
		return release, err
	})
	return admission, private, err
}

// AdmitReferred is Admit for a proxy from NewOwn. It serves the providers that are referred to it.
func (s *Server) AdmitReferred(ctx context.Context, pid int, prospect *workspace.Prospect, referrals []sharing.Referral) (admission Admission, err error) {
	err = s.untilExit(pid, prospect.Journals, func(who applicant) (release func(), err error) {
		referrals = slices.DeleteFunc(referrals, func(r sharing.Referral) bool {
			return who.leftToCLI(r.Source, sharing.Decide(sharing.Facts{
				Share: s.config.Share, Profile: cmp.Or(r.Profile, s.profileFor(r.Source)), BeforeStart: true, Unservable: sharing.WhyUnservable(prospect, r.Candidate),
			}))
		})
		admission, release, err = s.serveRun(ctx, who, prospect, referrals)
		return release, err
	})
	return admission, err
}

// untilExit calls admit with a process's context, and calls what admit returns when the process has exited.
func (s *Server) untilExit(pid int, journals string, admit func(applicant) (release func(), err error)) error {
	if err := s.register.source.checkAdmits(); err != nil {
		return err
	}
	id, started, err := caller.OfPid(pid)
	if err != nil {
		return err
	}
	book := s.ledger.Open(pid, started.Started, journals)
	release, err := admit(applicant{id, started, book})
	if err != nil {
		book.Close()
		return err
	}
	end := func() { book.Close(); release() }
	if !s.spawn(func(life context.Context) { id.AwaitExit(life); end() }) {
		end()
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
func (s *Server) AdmitCommand(ctx context.Context, cmd *exec.Cmd) (variable string, release func(), err error) {
	if err := errors.Join(cmd.Err, s.register.source.checkAdmits()); err != nil {
		return "", nil, err
	}
	started, err := caller.OfCommand(cmd)
	if err != nil {
		return "", nil, err
	}
	admission, release := Admission{}, func() {}
	launch := Launch{Pid: os.Getpid(), CLI: started.Path(cmd.Path), Args: started.Args[1:]}
	if command := cli.ParseCommand(launch.Args, started.Env); command.OnlyHashes() {
		if prospect, err := workspace.Inspect(started, launch.CLI, launch.Args, false); err == nil {
			entries, _ := s.catalog.Unserved(prospect)
			admission.Reattach = s.usersOwnEntries(started).Besides(entries).String()
		}
	} else if command.UsesProviders() {
		book := s.ledger.Open(launch.Pid, time.Now(), "")
		var end func()
		if admission, end, err = s.admitWhole(ctx, applicant{caller.ID{Pid: launch.Pid}, started, book}, launch); err != nil {
			book.Close()
			return "", nil, err
		}
		release = func() { book.Close(); end() }
	}
	for _, reason := range admission.Fallbacks {
		s.log.Warn("leaving a provider to the CLI", "reason", reason)
	}
	return reattach.Variable + "=" + reattach.Rewrite(started.Env.Get(reattach.Variable), s.isStale, admission.Reattach), release, nil
}

// isStale reports an entry that was made for another run, or by a daemon that is gone.
func (s *Server) isStale(entry reattach.Entry) bool {
	return entry.ForOneRun || filepath.Dir(entry.Addr.String) == s.home.path() && !s.pidLasts(entry.Pid)
}
