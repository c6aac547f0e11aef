package pool

import (
	"slices"
	"time"
)

// A start may hang. Requests for its key stop waiting for it after 15 s, or after 3 s
// if the request that began it has left, and get a start of their own.
const (
	overdueAfter       = 15 * time.Second
	orphanOverdueAfter = 3 * time.Second
)

// alarm records the earliest future deadline checked in one scheduling pass, so that the
// timer can be set for it.
type alarm struct{ now, next time.Time }

// due reports whether limit has elapsed from since. If not, it records the deadline in
// a.next. A zero limit is never due.
func (a *alarm) due(since time.Time, limit time.Duration) bool {
	if limit <= 0 {
		return false
	}
	at := since.Add(limit)
	if !at.After(a.now) {
		return true
	}
	if a.next.IsZero() || at.Before(a.next) {
		a.next = at
	}
	return false
}

// scheduleLocked decides which backends to end, lease and start. It runs after every
// change, and when the timer fires.
func (p *Pool[P]) scheduleLocked() {
	if p.timer != nil {
		p.timer.Stop()
	}
	p.wakeAt = time.Time{}
	if p.closed {
		for len(p.waiters) > 0 {
			p.answerLocked(p.waiters[0], nil, ErrClosed)
		}
		for _, b := range p.backends {
			p.endLocked(b, reasonClosed)
		}
		return
	}

	clock := &alarm{now: time.Now()}
	p.expireLocked(clock)
	p.shedMemoryLocked()
	p.lendWarmLocked(clock)
	p.admitLocked(clock)
	p.shedUnprovenLocked()
	for p.unproven.Len()+p.proven.Len() > p.options.MaxIdle {
		p.evictLocked(reasonRoom)
	}
	if !clock.next.IsZero() {
		p.scheduleAtLocked(clock.next)
	}
}

// queueIsLongLocked reports whether the scheduler, whose work grows with the queue, costs too
// much to run for each call.
func (p *Pool[P]) queueIsLongLocked() bool { return len(p.waiters) >= 16 && !p.closed }

// scheduleSoonLocked follows a change that frees no backend. With a long queue, all such changes
// within 50 ms share one run of the scheduler.
func (p *Pool[P]) scheduleSoonLocked() {
	if p.queueIsLongLocked() {
		p.scheduleAtLocked(time.Now().Add(takeBackBlockedAfter / 2))
	} else {
		p.scheduleLocked()
	}
}

// scheduleAtLocked makes sure that the scheduler runs no later than at.
func (p *Pool[P]) scheduleAtLocked(at time.Time) {
	if !p.wakeAt.IsZero() && p.wakeAt.Before(at) {
		return
	}
	p.wakeAt = at
	if p.timer == nil {
		p.timer = time.AfterFunc(time.Until(at), func() { p.change(func() {}) })
	} else {
		p.timer.Reset(time.Until(at))
	}
}

// expireLocked retires or ends the backends that have exited or passed a limit. It runs
// before leases are granted, so that none of them is handed out.
func (p *Pool[P]) expireLocked(clock *alarm) {
	for _, b := range p.backends {
		if b.state == Ending {
			continue
		}
		if clock.due(b.born, b.maxAge) {
			b.retire(reasonMaxAge)
		}
		b.overdue = b.state == Starting && (clock.due(b.born, overdueAfter) || b.starter == nil && clock.due(b.born, orphanOverdueAfter))
		switch {
		case b.state != Starting && b.exited():
			p.endLocked(b, reasonExited)
		case p.abandonedLocked(b): // the launch may be hung, so the next request gets a new one
			p.endLocked(b, reasonAbandoned)
		case b.state == Idle && b.retired != "":
			p.endLocked(b, b.retired)
		case b.state == Idle && clock.due(b.quietSince, b.idleTimeout):
			p.endLocked(b, reasonIdle)
		}
	}
}

// abandonedLocked reports whether b is starting and no request waits for it any more.
func (p *Pool[P]) abandonedLocked(b *backend[P]) bool {
	return b.state == Starting && b.starter == nil &&
		!slices.ContainsFunc(p.waiters, func(w *waiter[P]) bool { return w.started == nil && b.suits(w) })
}

func (p *Pool[P]) lendWarmLocked(clock *alarm) {
	for _, w := range slices.Clone(p.waiters) {
		if w.started != nil {
			continue
		}
		if b := p.findLocked(func(b *backend[P]) bool { return b.state != Starting && b.suits(w) }); b != nil {
			p.lendLocked(b, w)
		} else if !w.Patient && clock.due(w.since, p.options.QueueTimeout) {
			err := ErrQueueTimeout
			if p.findLocked(func(b *backend[P]) bool { return b.suits(w) }) != nil {
				err = ErrSlowStart
			}
			p.answerLocked(w, nil, err)
		}
	}
}

// admitLocked finds room for each waiter that needs a backend, in queue order.
func (p *Pool[P]) admitLocked(clock *alarm) {
	var promised []*waiter[P] // will start once an ending backend exits, or their turn to launch comes
	var wanted load
	lacking := map[Shortage]bool{}
	for _, w := range slices.Clone(p.waiters) {
		w.lacks = ""
		joinsStart := p.findLocked(func(b *backend[P]) bool { return b.suits(w) }) != nil
		if w.started != nil || joinsStart || slices.ContainsFunc(promised, w.sharesWith) {
			continue
		}
		if b := p.findLocked(w.adopts); b != nil {
			p.assignLocked(b, w)
			clock.due(b.born, b.maxAge) // only sets the timer
			continue
		}
		program := p.programLocked(w.Program)
		if program.inBackoff(clock) {
			continue
		}
		with := wanted.plus(p.memoryEstimateLocked(program))
		if lacks := p.makeRoomLocked(w, with, lacking, clock); lacks != "" {
			p.holdBackLocked(w, lacks, !lacking[lacks], clock)
			lacking[lacks] = true
			continue
		}
		if p.mustWaitForEstimateLocked(w, program, clock) {
			continue
		}
		if !p.roomIsFreeLocked(with) || !w.Placeholder && (len(promised) > 0 || !p.mayLaunchLocked(clock)) {
			promised, wanted = append(promised, w), with
			continue
		}
		p.startLocked(w)
		clock.due(clock.now, w.MaxAge) // only sets the timer
	}
	if lacking[ShortOfSlots] && len(promised) == 0 {
		p.breakDeadlockLocked(clock)
	}
	for p.stayingLocked() > p.options.MaxBackends {
		if !p.evictLocked(reasonRoom) && !p.takeBackLocked(clock) {
			break
		}
	}
}

func (w *waiter[P]) sharesWith(other *waiter[P]) bool {
	return w.Key == other.Key && w.Exclusive == other.Exclusive && (!w.Exclusive || w.Owner == other.Owner)
}

func (w *waiter[P]) adopts(b *backend[P]) bool {
	return w.Adopts != "" && b.key == w.Adopts && b.state == Idle
}

func (p *Pool[P]) findLocked(match func(*backend[P]) bool) *backend[P] {
	if i := slices.IndexFunc(p.backends, match); i >= 0 {
		return p.backends[i]
	}
	return nil
}
