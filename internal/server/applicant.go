package server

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
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// applicant is a process that asks to have its providers served, before it becomes or starts the CLI.
type applicant struct {
	id      caller.ID
	started *caller.Caller
	book    *ledger.Run
}

// admitWhole reads the workspace, and serves all its providers here, private ones included.
func (s *Server) admitWhole(ctx context.Context, who applicant, launch Launch) (Admission, func(), error) {
	started := who.started
	if key.MentionsDescriptor(started.Env, launch.Args) {
		return Admission{}, nil, errors.New("a variable or an argument names an open file of the caller, which no backend has")
	}
	prospect, err := workspace.Inspect(started, launch.CLI, launch.Args, launch.TrustWrapper)
	if err != nil {
		return Admission{}, nil, err
	}
	shared, private := s.sort(who, prospect)
	usersOwn := s.usersOwnEntries(started)
	var wanted []sharing.Referral
	for _, r := range slices.Concat(shared, private) {
		if !usersOwn.Cover(r.Address) {
			wanted = append(wanted, sharing.Referral{Candidate: r.Candidate})
		}
	}
	return s.serveRun(ctx, who, prospect, wanted)
}

func (s *Server) usersOwnEntries(started *caller.Caller) reattach.Entries {
	return reattach.Parse(reattach.Rewrite(started.Env.Get(reattach.Variable), s.isStale, ""))
}

// sort decides for each provider, as far as that can be done before the CLI starts. Those left to the CLI are in neither list.
func (s *Server) sort(who applicant, prospect *workspace.Prospect) (shared, private []sharing.Referral) {
	id, started := who.id, who.started
	from, err := started.In(prospect.Dir)
	if err != nil {
		from = started
	}
	for _, candidate := range prospect.Providers {
		profile := s.profileFor(candidate.Source)
		facts := sharing.Facts{
			Share: s.config.Share, Profile: profile, BeforeStart: true, Unservable: sharing.WhyUnservable(prospect, candidate),
			MayWrite: prospect.MayWrite, WantsLog: providerlog.Wanted(started.Env), NamesDescriptor: prospect.NamesDescriptor, UnderWrite: prospect.UnderWrite,
			MayPrompt: sharing.MayUseHelper(profile, candidate.Settings) && caller.HasTerminal(id.Pid),
			Context:   key.NewReader(from, candidate.Source, profile).Read(key.Portable, nil),
		}
		switch decision := sharing.Decide(facts); {
		case who.leftToCLI(candidate.Source, decision):
		case decision.Mode == sharing.Shared:
			shared = append(shared, sharing.Referral{Candidate: candidate})
		default:
			private = append(private, sharing.Referral{Candidate: candidate, Reason: decision.Reason, Profile: profile})
		}
	}
	return shared, private
}

// leftToCLI reports whether a decision says so, and records it then, since no session will.
func (who applicant) leftToCLI(source reattach.Source, decision sharing.Decision) bool {
	if decision.Mode == sharing.LeftToCLI {
		who.book.Decided(source, decision)
	}
	return decision.Mode == sharing.LeftToCLI
}

// serveRun counts a run as under way, and serves its packages until release is called.
func (s *Server) serveRun(ctx context.Context, who applicant, prospect *workspace.Prospect, wanted []sharing.Referral) (admission Admission, release func(), err error) {
	id, started := who.id, who.started
	inherits := s.home.path() != "" && strings.Contains(started.Env.Get(reattach.Variable), s.home.path())
	entering := &admitted{id: id, checked: prospect.Location, served: len(wanted) > 0 || inherits, configurations: map[string]int{}}
	for _, referral := range wanted {
		entering.configurations[referral.Address] = referral.Configurations
	}
	end, err := s.register.admit(entering)
	if err != nil {
		return Admission{}, nil, err
	}
	if len(wanted) > 0 {
		if err := cmp.Or(s.Mend(false), s.home.checkRoom(s.register.descriptors())); err != nil {
			end()
			return Admission{}, nil, err
		}
	}
	found, problems := make([]*provider, len(wanted)), make([]error, len(wanted))
	var lookups sync.WaitGroup // each package may have to be hashed
	for i, referral := range wanted {
		if referral.SkipReason != "" {
			problems[i] = errors.New(referral.SkipReason)
			continue
		}
		lookups.Go(func() { found[i], problems[i] = s.servePackage(ctx, referral, started.Env, who.book) })
	}
	lookups.Wait()

	entries := reattach.Entries{}
	for i, referral := range wanted {
		if problems[i] != nil {
			why := started.Env.Conceal(problems[i].Error())
			who.book.FellBack(referral.Source, why)
			admission.Fallbacks = append(admission.Fallbacks, fmt.Sprintf("provider %s: %s", referral.Source, why))
			continue
		}
		entry := s.entryFor(found[i])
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
