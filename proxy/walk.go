package proxy

import (
	"bytes"
	"slices"

	"github.com/tfpool/tfpool/internal/sharing"
)

// The plain CLI ends a provider process with its graph walk. A reattached CLI never
// says that a walk is over, so the proxy infers it when the next walk begins. A wrong
// guess costs one start: the session moves to a new backend on its next call.

func (u *use) noteConfigured(r *configuredRoute) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.configured, r) {
		u.configured = append(u.configured, r)
	}
}

// endEarlierWalks ends the backends of the run's earlier walks. The call carries the provider block of a newer session.
func (u *use) endEarlierWalks(c *call, newer *configuredRoute) {
	block := c.method.Config(c.request.Bytes())
	u.mu.Lock()
	defer u.mu.Unlock()
	u.configured = slices.DeleteFunc(u.configured, func(r *configuredRoute) bool { return r != newer && r.endIfOver(newer, block) })
}

// endIfOver reports whether the session holds no backend any more.
func (r *configuredRoute) endIfOver(newer *configuredRoute, newerBlock []byte) bool {
	if !r.choosing.tryAcquire() {
		return false
	}
	defer r.choosing.release()
	r.mu.Lock()
	// Aliases of one walk connect together, whereas the next walk connects after this one's last call.
	at, quiet := r.current, r.calls == 0 && r.lastCall.Before(newer.connected)
	r.mu.Unlock()
	if at == nil || !quiet || at.lease.Kept() {
		return at == nil
	}
	b := at.lease.Process()
	select {
	case <-b.Done():
		return true
	default:
	}

	// One alias has another block in each walk if a value was unknown at first, or under "test".
	sameAlias := bytes.Equal(at.config.block(), newerBlock) || at.config.hasUnknowns() || r.use.run.command.Name == "test"
	// If the identity files have changed, a wrong guess would fail the run and not only cost a start.
	over := at.Mode == sharing.Private && sameAlias && at.in.IdentityChanged() == ""
	// A port or a lock would stop the newer session, whichever alias that is.
	if over = over || b.HoldsPortOrLock(); over {
		at.release()
	}
	return over
}
