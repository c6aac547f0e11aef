package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// admitWhole reads the workspace, and serves all its providers here, private ones included.
func (p *Proxy) admitWhole(ctx context.Context, id caller.ID, started *caller.Caller, launch Launch) (Admission, func(), error) {
	if key.MentionsDescriptor(started.Env, launch.Args) {
		return Admission{}, nil, errors.New("a variable or an argument names an open file of the caller, which no backend has")
	}
	prospect, err := workspace.Foresee(started, launch.CLI, launch.Args, launch.TrustWrapper)
	if err != nil {
		return Admission{}, nil, err
	}
	shared, private := p.sort(id, started, prospect)
	usersOwn := p.usersOwnEntries(started)
	var wanted []sharing.Referral
	for _, r := range slices.Concat(shared, private) {
		if !usersOwn.Cover(r.Address) {
			wanted = append(wanted, sharing.Referral{Candidate: r.Candidate})
		}
	}
	return p.serveRun(ctx, id, started, prospect, wanted)
}

func (p *Proxy) usersOwnEntries(started *caller.Caller) reattach.Entries {
	return reattach.Parse(reattach.Rewrite(started.Env.Get(reattach.Variable), p.isStale, ""))
}

// sort decides for each provider, as far as that can be done before the CLI starts. Those left to the CLI are in neither list.
func (p *Proxy) sort(id caller.ID, started *caller.Caller, prospect *workspace.Prospect) (shared, private []sharing.Referral) {
	from, err := started.In(prospect.Dir)
	if err != nil {
		from = started
	}
	for _, candidate := range prospect.Providers {
		profile := p.profileFor(candidate.Source)
		facts := p.factsAbout(profile)
		facts.BeforeStart, facts.Unservable, facts.MayWrite, facts.WantsLog = true, sharing.WhyUnservable(prospect, candidate), prospect.MayWrite, providerlog.Wanted(started.Env)
		facts.NamesDescriptor, facts.UnderWrite = prospect.NamesDescriptor, prospect.UnderWrite
		facts.MayPrompt = sharing.MayUseHelper(profile, candidate.Settings) && caller.HasTerminal(id.Pid)
		facts.Context = key.NewReader(from, profile).Read(key.Portable, nil)
		switch decision := sharing.Decide(facts); {
		case p.leftToCLI(candidate.Source, id.Pid, decision):
		case decision.Mode == sharing.Shared:
			shared = append(shared, sharing.Referral{Candidate: candidate})
		default:
			private = append(private, sharing.Referral{Candidate: candidate, Reason: decision.Reason, Profile: profile})
		}
	}
	return shared, private
}

// leftToCLI reports whether a decision says so, and records it then, since no session will.
func (p *Proxy) leftToCLI(source reattach.Source, pid int, decision sharing.Decision) bool {
	if decision.Mode == sharing.LeftToCLI {
		p.noteDecision(source, pid, decision)
	}
	return decision.Mode == sharing.LeftToCLI
}

// serveRun counts a run as under way, and serves its packages until release is called.
func (p *Proxy) serveRun(ctx context.Context, id caller.ID, started *caller.Caller, prospect *workspace.Prospect, wanted []sharing.Referral) (admission Admission, release func(), err error) {
	if p.dir != nil && len(wanted) > 0 {
		if err := cmp.Or(p.Mend(false), p.dir.CheckRoom()); err != nil {
			return Admission{}, nil, err
		}
	}
	inherits := p.dir != nil && strings.Contains(started.Env.Get(reattach.Variable), p.dir.Path)
	entering := &admitted{id: id, checked: prospect.Location, served: len(wanted) > 0 || inherits, configurations: map[string]int{}}
	for _, referral := range wanted {
		entering.configurations[referral.Address] = referral.Configurations
	}
	end, err := p.register.admit(entering)
	if err != nil {
		return Admission{}, nil, err
	}
	// Idle backends may have a third.
	if p.dir != nil && len(wanted) > 0 && p.register.descriptors() > process.MaxDescriptors()/2 {
		end()
		return Admission{}, nil, errors.New("the runs under way may need all of the daemon's open files: raise ulimit -Hn")
	}
	found, problems := make([]*provider, len(wanted)), make([]error, len(wanted))
	var lookups sync.WaitGroup // each package may have to be hashed
	for i, referral := range wanted {
		if referral.Doubt != "" {
			problems[i] = errors.New(referral.Doubt)
			continue
		}
		lookups.Go(func() { found[i], problems[i] = p.servePackage(ctx, referral, started.Env) })
	}
	lookups.Wait()

	entries := reattach.Entries{}
	for i, referral := range wanted {
		if problems[i] != nil {
			admission.Fallbacks = append(admission.Fallbacks, fmt.Sprintf("provider %s: %s", referral.Source, started.Env.Conceal(problems[i].Error())))
			continue
		}
		entry := found[i].reattachEntry()
		entry.ForOneRun = true
		entries[referral.Address] = entry
	}
	admission.Reattach, admission.RunsCommands = entries.String(), prospect.RunsCommands
	return admission, sync.OnceFunc(func() {
		for _, pr := range found {
			if pr != nil {
				pr.entry.Release()
			}
		}
		end()
	}), nil
}
