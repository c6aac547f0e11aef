package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/pool"
)

func (u *Use) limits() quota.Limits {
	return quota.Limits{Calls: u.provider.Profile.MaxCalls, PerSecond: u.provider.Profile.MaxCallsPerSecond}
}

// limiters are those that a session's calls must pass: its run's, and that of all runs with its key.
// Both are nil for a provider with no limits.
type limiters struct{ ofRun, ofKey *quota.Limiter }

// joinLimiters does nothing for a provider with no limits, or a second time. Call it under choosing.
func (r *configuredRoute) joinLimiters(config *configuration, in *key.Context) {
	u := r.use
	if u.limiter == nil || r.limiters.ofRun != nil {
		return
	}
	ofKey, leave := u.run.services.Quotas.Get(u.hasher.Configured(in, config.request), u.limits())
	// A provider that has started this run may be waiting for it in a call.
	if slices.ContainsFunc(u.run.services.Pool.Snapshot().Backends, func(b pool.Backend[*backend.Backend]) bool {
		return slices.Contains(u.run.Caller.Ancestors, b.Process.Pid())
	}) {
		ofKey = ofKey.PaceOnly()
	}
	r.limiters = limiters{u.limiter, ofKey}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leaveKey = leave; r.closed {
		leave()
	}
}

func (r *configuredRoute) sendWithinLimits(c *call, at *assignment) outcome {
	done, err := r.limiters.await(c.ctx, c, c.method)
	if err != nil {
		return outcome{err: err}
	}
	defer done()
	return c.sendOn(at.lease, at.Mode)
}

// isLimited reports whether a call on a configured backend can reach the provider's API, and may wait.
// An ephemeral resource would expire if its renewal waited, and a state store's lock must always be released.
func isLimited(method *protocol.Method) bool {
	if method.Kind == protocol.Anytime { // the others of this kind are about schemas and functions
		return strings.HasPrefix(method.Name, "Upgrade") || method.Name == "MoveResourceState"
	}
	return slices.Contains([]protocol.Kind{protocol.Configure, protocol.Read, protocol.Write, protocol.OpenEphemeral, protocol.Unknown}, method.Kind)
}

// noticeable tells a wait from the time that it takes to find that there is none.
const noticeable = 100 * time.Microsecond

// await returns when the limits allow a call of some method on behalf of c. Call done when that has returned.
func (l limiters) await(ctx context.Context, c *call, method *protocol.Method) (done func(), err error) {
	if l.ofRun == nil || !isLimited(method) {
		return func() {}, nil
	}
	// The CLI goes on through its graph after an interrupt, and each of those calls would wait its turn.
	r, began := c.session.configured, time.Now()
	if r.stopped.Load() {
		return nil, errInterrupted
	}
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	done, err = quota.Wait(ctx, l.ofRun, l.ofKey)
	if took := time.Since(began); took > noticeable {
		c.waited.Add(int64(took))
		c.session.use.book.Waited(took)
	}
	return done, err
}
