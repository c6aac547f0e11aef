package pool

import (
	"slices"
	"time"
)

// A leased backend must be quiet this long before it is taken back, or the gap
// between two calls would cost a restart. An owner that is itself held up will
// not release it soon, so less patience is due. One that is alone on its
// backend has more to lose, so more is.
const (
	takeBackExclusiveAfter = 30 * time.Second
	takeBackAfter          = 2 * time.Second
	takeBackHeldUpAfter    = 100 * time.Millisecond
)

func (p *Pool[P]) stayingLocked() (count int) {
	for _, b := range p.backends {
		if b.state != Ending {
			count++
		}
	}
	return count
}

// makeRoomLocked ends backends until the slots asked for are on their way.
func (p *Pool[P]) makeRoomLocked(slots int, clock *alarm) bool {
	for p.stayingLocked()+slots > p.options.MaxBackends {
		if !p.evictLocked() && !p.takeBackLocked(clock) {
			return false
		}
	}
	return true
}

// evictLocked ends the least valuable backend that nobody holds.
func (p *Pool[P]) evictLocked() bool {
	victim, _, _ := p.neverReused.GetOldest()
	if victim == nil {
		victim, _, _ = p.reused.GetOldest()
	}
	if victim != nil {
		p.endLocked(victim, reasonRoom)
	}
	return victim != nil
}

// takeBackLocked ends the leased backend that has been quiet for longest.
func (p *Pool[P]) takeBackLocked(clock *alarm) bool {
	var victim *backend[P]
	for _, b := range p.backends {
		if b.state != Leased || b.busy() || b.keepsState() {
			continue
		}
		patience := takeBackHeldUpAfter
		if slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return !p.heldUpLocked(l.owner) }) {
			patience = takeBackAfter
			if b.exclusiveTo != nil {
				patience = takeBackExclusiveAfter
			}
		}
		if clock.due(b.quietSince, patience) && (victim == nil || b.quietSince.Before(victim.quietSince)) {
			victim = b
		}
	}
	if victim != nil {
		p.endLocked(victim, reasonTakenBack)
	}
	return victim != nil
}

func (p *Pool[P]) heldUpLocked(owner *Owner) bool {
	return slices.ContainsFunc(p.waiters, func(w *waiter[P]) bool { return p.waitsForLocked(owner, w) })
}

// waitsForLocked reports whether owner cannot finish before w is served: w is
// its own, or was launched by it or by a backend that it is calling.
func (p *Pool[P]) waitsForLocked(owner *Owner, w *waiter[P]) bool {
	if owner == w.Owner || slices.Contains(w.Owner.Ancestors, owner.Pid) {
		return true
	}
	return slices.ContainsFunc(p.backends, func(b *backend[P]) bool {
		return b.launchedOwnerOf(w) && slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return l.owner == owner && l.calls > 0 })
	})
}

func (b *backend[P]) launchedOwnerOf(w *waiter[P]) bool {
	return b.launched && slices.Contains(w.Owner.Ancestors, b.process.Pid())
}

// blockedByLocked reports whether b's slot cannot come free before w is served.
func (p *Pool[P]) blockedByLocked(b *backend[P], w *waiter[P]) bool {
	switch {
	case w.started != nil || b.state == Ending || b.state == Idle:
		return false
	case b.state == Starting || b.busy():
		return b.launchedOwnerOf(w)
	default:
		return slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return l.kept > 0 && p.waitsForLocked(l.owner, w) })
	}
}

// breakDeadlockLocked goes one over the cap when every slot waits for a waiter.
func (p *Pool[P]) breakDeadlockLocked() {
	first := len(p.waiters)
	for _, b := range p.backends {
		i := slices.IndexFunc(p.waiters, func(w *waiter[P]) bool { return p.blockedByLocked(b, w) })
		if i < 0 {
			return
		}
		first = min(first, i)
	}
	p.counts.OverCap++
	p.startLocked(p.waiters[first])
	backends := len(p.backends)
	p.lives.Go(func() { // a log handler may block, so not under the lock
		p.options.Logger.Warn("over max-backends: every backend waits for a run that needs one more", "backends", backends)
	})
}
