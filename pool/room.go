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

// starvedAfter is how long a waiter may watch others being served on warm backends.
const starvedAfter = 2 * time.Second

func (b *backend[P]) exists() bool { return true }
func (b *backend[P]) stays() bool  { return b.state != Ending }

func (p *Pool[P]) stayingLocked() (count int) {
	for _, b := range p.backends {
		if b.stays() {
			count++
		}
	}
	return count
}

// makeRoomLocked ends backends until the room asked for is on its way.
func (p *Pool[P]) makeRoomLocked(wanted load, clock *alarm) bool {
	for !p.fitsLocked(wanted, (*backend[P]).stays) {
		reason := reasonMemory
		if p.stayingLocked()+wanted.slots > p.options.MaxBackends {
			reason = reasonRoom
		}
		if !p.evictLocked(reason) && !p.takeBackLocked(clock) {
			return false
		}
	}
	return true
}

// relieveLocked retires a backend that later arrivals keep busy, so that they queue behind w.
func (p *Pool[P]) relieveLocked(w *waiter[P], clock *alarm) {
	if !clock.due(w.since, starvedAfter) || !clock.due(p.relieved, starvedAfter) {
		return
	}
	if b := p.findLocked(func(b *backend[P]) bool {
		return b.state == Leased && b.retired == "" && b.lent.After(w.since)
	}); b != nil {
		b.retire(reasonRoom)
		p.relieved = clock.now
	}
}

// evictLocked ends the least valuable backend that nobody holds.
func (p *Pool[P]) evictLocked(reason string) bool {
	victim, _, _ := p.neverReused.GetOldest()
	if victim == nil {
		victim, _, _ = p.reused.GetOldest()
	}
	if victim != nil {
		p.endLocked(victim, reason)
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
	if owner == w.Owner || owner.Pid != 0 && owner.Pid == w.Owner.Pid || slices.Contains(w.Owner.Ancestors, owner.Pid) {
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
	case b.state == Starting || b.busy() && !b.placeholder:
		return b.launchedOwnerOf(w)
	default:
		return slices.ContainsFunc(b.leases, func(l *Lease[P]) bool {
			return l.kept > 0 && (p.waitsForLocked(l.owner, w) || l.owner.Pid == 0 && w.Owner.Pid == 0)
		})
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
