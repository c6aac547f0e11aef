package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/command"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/selection"
)

const exitPollInterval = 100 * time.Millisecond

// ErrStopping is returned by Admit once Drain or Close has begun.
var ErrStopping = errors.New("tfpool is stopping")

// Launch is a process that is about to become, or to start, the CLI.
type Launch struct {
	Pid int `json:"pid"`
	// CLI is the program's path, and Args its arguments without its name.
	CLI  string   `json:"cli"`
	Args []string `json:"args"`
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

// standpoint is what a choice of packages depends on. A wrapper may change it after the admission.
type standpoint struct{ dir, dataDir, cliConfig string }

func standpointOf(c *caller.Caller) standpoint {
	return standpoint{c.Dir, c.Env.Get("TF_DATA_DIR"), c.Env.Get("TF_CLI_CONFIG_FILE")}
}

// Admit serves the providers that a workspace has installed, after the checks
// that the CLI leaves out for a reattached one. On an error, run the CLI plain.
func (p *Proxy) Admit(ctx context.Context, launch Launch) (admission Admission, err error) {
	if p.config.AssumeOwnContext {
		return admission, errAssumed
	}
	id, err := caller.Identify(caller.Peer{Pid: launch.Pid, UID: os.Geteuid()})
	var held []*provider
	if err == nil {
		resolved := make(chan struct{})
		defer close(resolved)
		err = p.register(id, func() {
			<-resolved
			for _, pr := range held {
				p.catalog.release(pr)
			}
		})
	}
	if err == nil {
		admission, held, err = p.resolve(ctx, id, launch)
	}
	return admission, err
}

// register counts a process as under way, and calls ended when it has exited.
func (p *Proxy) register(id caller.ID, ended func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drained != nil || p.life.Err() != nil {
		return ErrStopping
	}
	p.admitted[id] = standpoint{}
	p.tasks.Go(func() {
		for p.life.Err() == nil && id.Running() {
			time.Sleep(exitPollInterval)
		}
		ended()
		p.mu.Lock()
		defer p.mu.Unlock()
		if _, live := p.admitted[id]; live { // a wrapper can bring one process here twice
			delete(p.admitted, id)
			p.noteEndLocked()
		}
	})
	return nil
}

func (p *Proxy) resolve(ctx context.Context, id caller.ID, launch Launch) (admission Admission, held []*provider, err error) {
	started, err := caller.Read(id)
	if err != nil {
		return admission, nil, err
	}
	if name := key.DescriptorIn(started.Env); name != "" {
		return admission, nil, fmt.Errorf("%s names an open file of the caller, which no backend has", name)
	}
	cmd, from := command.Parse(launch.Args, started.Env), started
	if cmd.Chdir != "" {
		if from, err = started.In(cmd.Chdir); err != nil {
			return admission, nil, fmt.Errorf("-chdir: %w", err)
		}
	}
	chosen, err := selection.Read(started, from, cliprogram.FlavourOf(launch.CLI), cmd)
	if err != nil {
		return admission, nil, errors.New(started.Env.Conceal(err.Error()))
	}
	p.mu.Lock()
	if _, live := p.admitted[id]; live {
		p.admitted[id] = standpointOf(from)
	}
	p.mu.Unlock()

	own := reattach.Parse(reattach.Rewrite(started.Env.Get(reattach.Variable), func(entry reattach.Entry) bool {
		return entry.ForOneRun || filepath.Dir(entry.Addr.String) == p.dir.Path && !p.lasts(entry.Pid)
	}, ""))
	found, problems := make([]*provider, len(chosen.Providers)), make([]error, len(chosen.Providers))
	var lookups sync.WaitGroup
	for i, wanted := range chosen.Providers {
		if own.Cover(wanted.Address) || p.profileOf(wanted.Source).Unpooled {
			continue
		}
		lookups.Go(func() {
			if problems[i] = chosen.Check(wanted.Source, wanted.Version); problems[i] == nil || wanted.Overridden() {
				found[i], problems[i] = p.catalog.find(ctx, wanted, started.Env.Without([]string{reattach.Variable}))
			}
		})
	}
	lookups.Wait()

	entries := reattach.Entries{}
	for i, wanted := range chosen.Providers {
		if problems[i] != nil {
			admission.Fallbacks = append(admission.Fallbacks, fmt.Sprintf("provider %s: %s", wanted.Source, started.Env.Conceal(problems[i].Error())))
		} else if found[i] != nil {
			entry := found[i].entry()
			entry.ForOneRun = true
			entries[wanted.Address], held = entry, append(held, found[i])
		}
	}
	admission.Reattach, admission.RunsCommands = entries.String(), chosen.RunsCommands()
	return admission, held, nil
}
