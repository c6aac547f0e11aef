package pool

import (
	"slices"
	"time"
)

// How long a leased backend must go without a call before it is taken back. With no delay,
// the gap between two calls would cost a restart. The delay is 100 ms if all its holders
// are blocked on queued requests, since they will not release it soon. Otherwise it is
// 10 s for an exclusive holder, which has more to lose, and 2 s for the rest.
const (
	takeBackExclusiveAfter = 10 * time.Second
	takeBackAfter          = 2 * time.Second
	takeBackBlockedAfter   = 100 * time.Millisecond
)

// starvedAfter is how long a request may wait for a slot while later requests are served
// by running backends.
const starvedAfter = 2 * time.Second

// stuckAfter is how long a run waits for room while its own backend is in one call,
// before that call is taken to be waiting for the run.
const stuckAfter = 10 * time.Second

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

// Shortage is what a request waits for.
type Shortage string

const (
	// ShortOfSlots means that MaxBackends are in use.
	ShortOfSlots Shortage = "slots"
	// ShortOfMemory means that another backend would not fit into MaxMemory, nor into FreeMemory.
	ShortOfMemory Shortage = "memory"
)

// makeRoomLocked ends backends so that wanted, which includes w's, will fit once they have exited.
// It returns what w still lacks, or "". Lacking holds what earlier waiters lack: w must not pass them.
func (p *Pool[P]) makeRoomLocked(w *waiter[P], wanted load, lacking map[Shortage]bool, clock *alarm) Shortage {
	if lacking[ShortOfSlots] {
		return ShortOfSlots
	}
	for p.stayingLocked()+wanted.slots > p.options.MaxBackends {
		if p.evictLocked(reasonRoom) {
			continue
		}
		if p.options.Elastic {
			break
		}
		if w.Optional || w.Waits != nil && !w.wasBlocked || !p.takeBackLocked(clock) {
			return ShortOfSlots
		}
	}
	for p.memoryOfLocked((*backend[P]).stays)+wanted.memory > p.options.MaxMemory {
		if !p.evictLocked(reasonMemory) {
			if p.mustWaitForMemoryLocked(w, wanted, lacking[ShortOfMemory], clock) {
				return ShortOfMemory
			}
			break
		}
	}
	return ""
}

// roomIsFreeLocked reports whether wanted can start now, or must let backends that are ending go first.
func (p *Pool[P]) roomIsFreeLocked(wanted load) bool {
	slotsFit := p.options.Elastic || len(p.backends)+wanted.slots <= p.options.MaxBackends
	memoryFits := p.options.FreeMemory != nil || p.memoryOfLocked((*backend[P]).exists)+wanted.memory <= p.options.MaxMemory
	return slotsFit && (memoryFits || p.stayingLocked() == len(p.backends))
}

// holdBackLocked leaves w in the queue for lack of room, unless it does not want to wait.
func (p *Pool[P]) holdBackLocked(w *waiter[P], lacks Shortage, first bool, clock *alarm) {
	if w.Optional {
		p.answerLocked(w, nil, ErrNoRoom)
		return
	}
	w.lacks = lacks
	w.Patient = w.Patient || lacks == ShortOfMemory && p.options.FreeMemory != nil
	if w.Waits != nil && !w.wasBlocked {
		w.wasBlocked = true
		p.notifying++
		close(w.blocked)
	}
	if first {
		p.preventStarvationLocked(w, clock)
	}
}

// preventStarvationLocked retires a backend that has been leased again since w arrived.
// Later requests for its key then queue behind w, and its slot comes free. It retires at
// most one backend every starvedAfter.
func (p *Pool[P]) preventStarvationLocked(w *waiter[P], clock *alarm) {
	if !clock.due(w.since, starvedAfter) || !clock.due(p.starvationRetiredAt, starvedAfter) {
		return
	}
	if b := p.findLocked(func(b *backend[P]) bool {
		return b.state == Leased && b.retired == "" && b.lent.After(w.since)
	}); b != nil {
		b.retire(reasonRoom)
		p.starvationRetiredAt = clock.now
	}
}

// evictLocked ends the backend that has been idle for longest, preferring one that has had
// few owners. It reports whether there was one.
func (p *Pool[P]) evictLocked(reason string) bool {
	victim, _, _ := p.unproven.GetOldest()
	if victim == nil {
		victim, _, _ = p.proven.GetOldest()
	}
	if victim != nil {
		p.endLocked(victim, reason)
	}
	return victim != nil
}

// takeBackLocked ends the leased backend that has gone longest without a call, among those
// past their delay. It reports whether there was one.
func (p *Pool[P]) takeBackLocked(clock *alarm) bool {
	if p.options.Elastic || p.notifying > 0 {
		return false
	}
	var quiet []*backend[P]
	for _, b := range p.backends {
		if b.state != Leased || b.busy() || b.keepsState() {
			continue
		}
		delay := takeBackBlockedAfter
		if slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return !p.ownerBlockedLocked(l.owner) }) {
			delay = takeBackAfter
			if b.exclusiveTo != nil {
				delay = takeBackExclusiveAfter
			}
		}
		if clock.due(b.quietSince, delay) {
			quiet = append(quiet, b)
		}
	}
	slices.SortStableFunc(quiet, func(a, b *backend[P]) int { return a.quietSince.Compare(b.quietSince) })
	for _, b := range quiet {
		if holder, ok := Process(b.process).(Holder); ok && holder.Holds() {
			b.holds = true
			continue
		}
		p.endLocked(b, reasonTakenBack)
		return true
	}
	return false
}

func (p *Pool[P]) ownerBlockedLocked(owner *Owner) bool {
	return slices.ContainsFunc(p.waiters, p.awaitedByLocked(owner))
}

// awaitedByLocked returns a test of whether owner cannot finish before a waiter is served. That is
// so if the waiter comes from owner's own process, from a descendant of it, or from a descendant of
// a backend on which owner has a call in flight. The backends are looked at once, not for each waiter.
func (p *Pool[P]) awaitedByLocked(owner *Owner) func(*waiter[P]) bool {
	pids := []int{owner.Pid}
	for _, b := range p.backends {
		if b.launched && slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return l.owner == owner && l.calls > 0 }) {
			pids = append(pids, b.process.Pid())
		}
	}
	return func(w *waiter[P]) bool {
		return owner == w.Owner || owner.Pid != 0 && owner.Pid == w.Owner.Pid || w.descendsFrom(pids)
	}
}

func (w *waiter[P]) descendsFrom(pids []int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(w.Owner.Ancestors, pid) })
}

// blockerOfLocked returns a test of whether b's slot cannot come free before a waiter is served.
func (p *Pool[P]) blockerOfLocked(b *backend[P], clock *alarm) func(*waiter[P]) bool {
	if b.state == Ending || b.state == Idle {
		return func(*waiter[P]) bool { return false }
	}
	atWork := b.state == Starting || b.busy() && !b.placeholder
	var holders []func(*waiter[P]) bool
	holderHasNoPid := false
	for _, l := range b.leases {
		if atWork && l.calls > 0 || !atWork && (l.kept > 0 || b.holds) {
			holders, holderHasNoPid = append(holders, p.awaitedByLocked(l.owner)), holderHasNoPid || l.owner.Pid == 0
		}
	}
	holderAwaits := func(w *waiter[P]) bool {
		return slices.ContainsFunc(holders, func(awaits func(*waiter[P]) bool) bool { return awaits(w) })
	}
	if !atWork {
		return func(w *waiter[P]) bool { return holderAwaits(w) || holderHasNoPid && w.Owner.Pid == 0 }
	}
	var own []int
	if b.launched {
		own = append(own, b.process.Pid())
	}
	// A call may be waiting for something that its own run has yet to do, through another backend.
	return func(w *waiter[P]) bool {
		return w.descendsFrom(own) || holderAwaits(w) && clock.due(w.since, stuckAfter) && clock.due(b.quietSince, stuckAfter)
	}
}

// breakDeadlockLocked starts one backend beyond MaxBackends if no slot can come free until
// some queued request is served.
func (p *Pool[P]) breakDeadlockLocked(clock *alarm) {
	if p.notifying > 0 {
		return
	}
	first := len(p.waiters)
	for _, b := range p.backends {
		blocks := p.blockerOfLocked(b, clock)
		i := slices.IndexFunc(p.waiters, func(w *waiter[P]) bool { return w.started == nil && blocks(w) })
		if i < 0 {
			return
		}
		first = min(first, i)
	}
	p.counts.OverCap++
	p.startLocked(p.waiters[first])
	backends := len(p.backends)
	p.goroutines.Go(func() { // a log handler may block, so not under the lock
		p.options.Logger.Warn("starting one backend more than max-backends, since the runs that hold them all cannot finish without it", "backends", backends)
	})
}
