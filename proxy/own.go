package proxy

import (
	"context"

	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// This file is for a program that gives runs a proxy of their own, as tfpool's shim does.

// NewOwn returns a run's own proxy. It has no directory and shares nothing. Its backends have
// this process's terminal, process group, input and open files, as the CLI's own providers would.
//
// It calls changed, which must not block, when Report has something new. With timings,
// the reports hold the duration of each call, for the metrics of the proxy that gets them.
func NewOwn(config Config, changed func(), timings bool) (*Proxy, error) {
	return wrap(server.NewOwn(config, server.Own{Changed: changed, Timings: timings}))
}

// Auditor is told what a proxy from NewAudited does. Its methods are called concurrently.
type Auditor = server.Auditor

// NewAudited is NewOwn for "tfpool audit". It uses no cache, so that each provider does all its work again.
func NewAudited(config Config, auditor Auditor) (*Proxy, error) {
	return wrap(server.NewOwn(config, server.Own{Auditor: auditor}))
}

// AdmitShared is Admit for tfpool's shim, which has read the workspace itself and can start
// a proxy of the run's own. It serves the providers that may be shared, and refers the others to that proxy.
func (p *Proxy) AdmitShared(ctx context.Context, pid int, prospect *workspace.Prospect) (admission Admission, private []sharing.Referral, err error) {
	return p.server.AdmitShared(ctx, pid, prospect)
}

// AdmitReferred is Admit for a proxy from NewOwn. It serves the providers that are referred to it.
func (p *Proxy) AdmitReferred(ctx context.Context, pid int, prospect *workspace.Prospect, referrals []sharing.Referral) (admission Admission, err error) {
	return p.server.AdmitReferred(ctx, pid, prospect, referrals)
}

// Report returns, for Guest.Receive, what a proxy from NewOwn holds and what it has done.
func (p *Proxy) Report() []byte { return p.server.Report() }

// Guest is a run's own proxy, as the daemon's proxy sees it: it takes room, and reports
// what it does. The Guest depends on nothing here, and carries on if this Proxy ends.
type Guest struct{ guest *server.Guest }

// Host begins to count a run that has its own proxy. Close the Guest when that proxy has ended.
func (p *Proxy) Host(pid int, command string) *Guest { return &Guest{p.server.Host(pid, command)} }

// Reserve waits for room for one backend, and takes as much more as is wanted and free. It returns how many backends
// the Guest has room for. If it waits for longer than QueueTimeout, the error wraps pool.ErrQueueTimeout.
func (g *Guest) Reserve(ctx context.Context, sources []string, wanted int) (int, error) {
	return g.guest.Reserve(ctx, sources, wanted)
}

// Receive takes the result of Report.
func (g *Guest) Receive(encoded []byte) error { return g.guest.Receive(encoded) }

// Close gives the room back.
func (g *Guest) Close() { g.guest.Close() }
