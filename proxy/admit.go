package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

const exitPollInterval = 100 * time.Millisecond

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
func (p *Proxy) Admit(ctx context.Context, launch Launch) (Admission, error) {
	if err := p.register.source.checkAdmits(); err != nil {
		return Admission{}, err
	}
	id, err := caller.Identify(caller.Peer{Pid: launch.Pid, UID: os.Geteuid()})
	if err != nil {
		return Admission{}, err
	}
	started, err := caller.Read(id)
	if err != nil {
		return Admission{}, err
	}
	admission, release, err := p.admit(ctx, id, started, launch)
	if err != nil {
		return Admission{}, err
	}
	if !p.spawn(func() {
		defer release()
		for p.life.Err() == nil && id.Running() {
			time.Sleep(exitPollInterval)
		}
	}) {
		release()
		return Admission{}, ErrStopping
	}
	return admission, nil
}

// AdmitCommand is Admit for a CLI that this process is about to start. It reads cmd's
// Path, Args, Dir and Env, and changes nothing. Append variable, which has the form
// "NAME=value", to the command's environment, and call release when the command has ended.
//
// Providers that cannot be served are logged, and left to the CLI. So are all of them for
// "init" and other commands that launch none. On an error, run the command as it is.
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
	if cli.ParseCommand(launch.Args, started.Env).UsesProviders() {
		if admission, release, err = p.admit(ctx, caller.ID{Pid: launch.Pid}, started, launch); err != nil {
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
	return entry.ForOneRun || filepath.Dir(entry.Addr.String) == p.dir.Path && !p.pidLasts(entry.Pid)
}

func (p *Proxy) admit(ctx context.Context, id caller.ID, started *caller.Caller, launch Launch) (_ Admission, release func(), err error) {
	if name := key.DescriptorIn(started.Env); name != "" {
		return Admission{}, nil, fmt.Errorf("%s names an open file of the caller, which no backend has", name)
	}
	program := cli.Identify(launch.CLI)
	prospect, err := workspace.Foresee(started, program, cli.ParseCommand(launch.Args, started.Env))
	if err != nil {
		return Admission{}, nil, errors.New(started.Env.Conceal(err.Error()))
	}
	end, err := p.register.admit(&admitted{id: id, checked: prospect.Location})
	if err != nil {
		return Admission{}, nil, err
	}

	usersOwn := reattach.Parse(reattach.Rewrite(started.Env.Get(reattach.Variable), p.isStale, ""))
	var wanted []workspace.Provider
	for _, chosen := range prospect.Providers {
		facts := p.factsAbout(p.profileOf(chosen.Source, nil))
		facts.BeforeStart, facts.Wrapper = true, program.Wraps && !program.OnlyPassesOn && !launch.TrustWrapper
		if decision := sharing.Decide(facts); decision.Mode == sharing.LeftToCLI {
			p.noteDecision(chosen.Source, launch.Pid, decision)
		} else if !usersOwn.Cover(chosen.Address) {
			wanted = append(wanted, chosen)
		}
	}
	admission, served := p.servePackages(ctx, prospect, wanted, started.Env)
	return admission, sync.OnceFunc(func() {
		for _, pr := range served {
			pr.entry.Release()
		}
		end()
	}), nil
}

// servePackages checks the packages at the same time, since each may have to be hashed.
func (p *Proxy) servePackages(ctx context.Context, prospect *workspace.Prospect, wanted []workspace.Provider, env environ.Environ) (admission Admission, served []*provider) {
	found, problems := make([]*provider, len(wanted)), make([]error, len(wanted))
	var lookups sync.WaitGroup
	for i, chosen := range wanted {
		lookups.Go(func() {
			if problems[i] = prospect.CheckSurelyAccepted(chosen); problems[i] == nil {
				found[i], problems[i] = p.servePackage(ctx, chosen, env)
			}
		})
	}
	lookups.Wait()

	entries := reattach.Entries{}
	for i, chosen := range wanted {
		if problems[i] != nil {
			admission.Fallbacks = append(admission.Fallbacks, fmt.Sprintf("provider %s: %s", chosen.Source, env.Conceal(problems[i].Error())))
			continue
		}
		entry := found[i].reattachEntry()
		entry.ForOneRun = true
		entries[chosen.Address], served = entry, append(served, found[i])
	}
	admission.Reattach, admission.RunsCommands = entries.String(), prospect.RunsCommands()
	return admission, served
}
