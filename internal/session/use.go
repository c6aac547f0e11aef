package session

import (
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Use is one run's use of one provider: what all of its sessions there have in common.
type Use struct {
	run       *Run
	provider  *backend.Provider
	build     *catalog.Build
	hasher    key.Hasher
	replyKeys key.Replies
	schemas   *schemas
	book      *ledger.Use
	// configurations is the most sessions that one graph walk can configure, or 0 if that is not known.
	configurations int
	// borrowed is settled once, so that a run does not change between shared and private backends for it.
	borrowed func() bool
	// limiter holds the run to the provider's limits. It is nil if there are none.
	limiter *quota.Limiter
	// needsDirectory is set once a validation has shown that a portable backend would not do.
	needsDirectory atomic.Bool
}

// NewUse settles which build of a provider the run gets, so that it never sees two.
func (r *Run) NewUse(pr *backend.Provider, configurations int) (*Use, error) {
	build, err := pr.Program.Current()
	if err != nil {
		return nil, backend.StartFailed(pr, err)
	}
	u := &Use{run: r, provider: pr, build: build, hasher: r.services.Hasher.Within(string(pr.Source), build.ID), configurations: configurations}
	u.borrowed = sync.OnceValue(func() bool { return pr.Program.Borrowed(r.ctx) })
	u.replyKeys.Package = build.ID
	if versions := pr.Profile.ReplyVersions; versions != "" && pr.Profile.Portable {
		u.replyKeys.Listed, _ = workspace.Meets(pr.Version, versions)
	}
	if limits := u.limits(); limits != (quota.Limits{}) {
		u.limiter = quota.New(limits)
	}
	u.schemas = newSchemas(u)
	u.book = r.Book.Use(ledger.Subject{
		Source: pr.Source, Version: pr.Version, Build: build, Profile: pr.Profile, CLI: r.Flavour.Command(), Listed: u.replyKeys.Listed, MayWrite: r.MayWrite,
	})
	return u, nil
}

// program names the provider's package to the pool.
func (u *Use) program() string { return string(u.provider.Source) + " " + u.build.ID }

func (u *Use) startSpan(parent trace.Span, name string, options ...trace.SpanStartOption) trace.Span {
	return spans.Start(u.run.services.Tracer, parent, u.provider.Source, name, options...)
}

// decide asks who may share the backend for a call that is made in a context.
func (u *Use) decide(c *call, in *key.Context, blank bool) sharing.Decision {
	facts := sharing.Facts{
		Share: u.run.services.Share, Profile: u.provider.Profile, OwnProxy: u.provider.Referred,
		MayWrite: u.run.MayWrite, WantsLog: u.run.Log != nil, Declared: u.schemas.declaredTypes(),
		Context: in, Blank: blank, Method: c.method, TypeName: c.typeName, Retry: c.retry,
	}
	if decision := sharing.Decide(facts); decision.Mode != sharing.Shared || !u.borrowed() { // that may wait for a copy, so it comes last
		return decision
	}
	facts.Borrowed = true
	return sharing.Decide(facts)
}

// checkDescriptor fails if a context names an open file of the caller's that backends do not inherit.
func (u *Use) checkDescriptor(in *key.Context) error {
	if in.Descriptor != "" && !u.run.services.InheritsFiles {
		return namesDescriptor(in.Descriptor)
	}
	return nil
}

// blankKey is the key of the blank backends that may serve this run in a context.
func (u *Use) blankKey(in *key.Context, mode sharing.Mode) string {
	if mode == sharing.Private {
		return u.hasher.Within(u.run.group).Blank(in)
	}
	return u.hasher.Blank(in)
}
