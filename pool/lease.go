package pool

import (
	"slices"
	"time"
)

// Lease is an owner's hold on a backend. When a pool that is not Elastic needs a slot, it may take
// back (end) a leased backend that has no call in flight and no state marked by Keep.
type Lease[P Process] struct {
	pool    *Pool[P]
	backend *backend[P]
	owner   *Owner
	process P
	reused  bool

	// Guarded by the pool's mutex.
	calls, kept int
	released    bool
}

func (p *Pool[P]) lendLocked(b *backend[P], w *waiter[P]) {
	lease := &Lease[P]{pool: p, backend: b, owner: w.Owner, process: b.process, calls: 1, reused: w.started == nil}
	b.leases = append(b.leases, lease)
	b.lent = time.Now()
	b.askForMeasure()
	if w.Owner != b.lastOwner {
		b.lastOwner = w.Owner
		b.owners++
	}
	if w.Exclusive {
		b.exclusiveTo = w.Owner
	}
	if w.started == nil {
		p.counts.Hits++
	}
	p.setStateLocked(b, Leased)
	p.answerLocked(w, lease, nil)
}

// Process returns the backend's process.
func (l *Lease[P]) Process() P { return l.process }

// Reused reports whether the backend was started or prepared for a different request.
func (l *Lease[P]) Reused() bool { return l.reused }

// Begin marks a call as in flight. It returns false if the lease was released,
// or the backend was taken back or has exited.
func (l *Lease[P]) Begin() bool {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if l.released || l.backend.state != Leased || l.backend.exited() {
		return false
	}
	l.calls++
	return true
}

// End marks a call as over.
func (l *Lease[P]) End() {
	l.letGo(func() {
		l.calls--
		l.backend.quietSince, l.backend.holds = time.Now(), false
	})
}

// letGo is change for the end of a call or of the lease. While the backend stays leased, that frees nothing at once.
func (l *Lease[P]) letGo(edit func()) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	l.settleLocked()
	switch {
	case l.backend.state != Leased:
		p.scheduleLocked()
	case len(p.waiters) > 0 || len(p.backends) > p.options.MaxBackends: // the backend may now be taken back
		p.scheduleSoonLocked()
	}
}

// Keep records that the process holds state for this lease. Call it between Begin and End.
// Until the matching Drop the backend is not taken back, and releasing the lease before
// then retires the backend.
func (l *Lease[P]) Keep() { l.change(func() { l.kept++ }) }

// Drop undoes one Keep.
func (l *Lease[P]) Drop() { l.change(func() { l.kept = max(l.kept-1, 0) }) }

// Kept reports whether Keep has been called more often than Drop.
func (l *Lease[P]) Kept() bool {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	return l.kept > 0
}

// Release gives the backend up, as soon as this lease's calls are over.
func (l *Lease[P]) Release() { l.letGo(func() { l.released = true }) }

// Retire stops the backend from being lent again.
func (l *Lease[P]) Retire() { l.change(func() { l.backend.retire(reasonRetired) }) }

// RetireIfAlone retires the backend if this lease's owner is its only holder, and reports
// whether it did. If so, the caller can stop or kill the process without affecting another
// owner.
func (l *Lease[P]) RetireIfAlone() (alone bool) {
	l.change(func() {
		b := l.backend
		alone = b.state == Leased && !slices.ContainsFunc(b.leases, func(other *Lease[P]) bool { return other.owner != l.owner })
		if alone {
			b.retire(reasonRetired)
		}
	})
	return alone
}

func (l *Lease[P]) change(edit func()) {
	l.pool.change(func() {
		edit()
		l.settleLocked()
	})
}

// settleLocked gives the backend back if the lease is released and its calls are over.
func (l *Lease[P]) settleLocked() {
	b := l.backend
	i := slices.Index(b.leases, l)
	if i < 0 || !l.released || l.calls > 0 {
		return
	}
	b.leases = slices.Delete(b.leases, i, i+1)
	b.served = true
	b.askForMeasure()
	if l.kept > 0 {
		b.retire(reasonRetired)
	}
	if len(b.leases) == 0 && b.state == Leased {
		l.pool.setStateLocked(b, Idle)
	}
}
