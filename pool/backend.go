package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// State is a stage in a backend's life.
type State string

// A backend is Starting, then Leased and Idle in turn, then Ending.
const (
	Starting State = "starting"
	Leased   State = "leased"
	Idle     State = "idle"
	Ending   State = "ending"
)

// Why a backend ended, as logged and as counted in Counts.Ended.
const (
	reasonAbandoned = "abandoned"
	reasonClosed    = "closed"
	reasonExited    = "exited"
	reasonFailed    = "failed"
	reasonIdle      = "idle-timeout"
	reasonMaxAge    = "max-age"
	reasonTooLarge  = "max-backend-memory"
	reasonMemory    = "max-memory"
	reasonRecycled  = "recycled"
	reasonRetired   = "retired"
	reasonRoom      = "room"
	reasonSurplus   = "surplus"
	reasonTakenBack = "taken-back"
	reasonUnproven  = "seldom-used"
)

// backend is one slot. The pool's mutex guards all of it.
type backend[P Process] struct {
	state       State
	process     P
	launched    bool // process is set
	placeholder bool
	cancel      context.CancelFunc
	prepare     chan func(context.Context, P) (bool, error)
	measure     chan struct{} // wakes watchMemory for an immediate reading
	gone        chan struct{}

	program *program
	memory  int64
	growth

	key, group             string
	maxAge, idleTimeout    time.Duration
	born, quietSince, lent time.Time

	starter     *waiter[P]
	exclusiveTo *Owner
	// owners counts the changes of lastOwner.
	lastOwner *Owner
	owners    int
	leases    []*Lease[P]
	holds     bool   // it is a Holder that has said so, and has had no call since
	overdue   bool   // it has been starting for so long that no further request waits for it
	retired   string // why it gets no new leases, or ""
}

func (b *backend[P]) retire(reason string) {
	if b.retired == "" {
		b.retired = reason
	}
}

// suits reports whether w could hold the backend, now or once it has started.
func (b *backend[P]) suits(w *waiter[P]) bool {
	switch {
	case b.key != w.Key || b.retired != "" || b.state == Ending || b.state == Starting && b.overdue:
		return false
	case b.state == Idle:
		return true
	case w.Exclusive:
		return b.exclusiveTo == w.Owner
	default:
		return b.exclusiveTo == nil
	}
}

// isCoveredBy reports whether other is ready to serve anyone who asks for b's key.
func (b *backend[P]) isCoveredBy(other *backend[P]) bool {
	return other.key == b.key && other.retired == "" && other.state != Starting && other.exclusiveTo == nil
}

func (b *backend[P]) busy() bool {
	return slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return l.calls > 0 })
}

func (b *backend[P]) keepsState() bool {
	return b.holds || slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return l.kept > 0 })
}

// exited checks the process directly, since the backend's goroutine may not have reported
// its exit yet.
func (b *backend[P]) exited() bool {
	select {
	case <-b.process.Done():
		return true
	default:
		return false
	}
}

// setStateLocked is the only place that changes a backend's state, which keeps the idle
// lists in step with it.
func (p *Pool[P]) setStateLocked(b *backend[P], state State) {
	p.unproven.Remove(b)
	p.proven.Remove(b)
	b.state = state
	if state != Idle {
		return
	}
	b.exclusiveTo, b.quietSince = nil, time.Now()
	if b.owners >= provenOwners {
		p.proven.Add(b, struct{}{})
	} else {
		p.unproven.Add(b, struct{}{})
	}
}

func (p *Pool[P]) endLocked(b *backend[P], reason string) {
	if b.state == Ending {
		return
	}
	if b.state == Idle && (b.retired == "" || b.owners >= provenOwners) {
		p.formerOwners.Add(b.key, b.owners)
	}
	p.setStateLocked(b, Ending)
	b.retired = reason
	b.cancel()
}

// startLocked takes a slot for w. The slow work happens outside the lock.
func (p *Pool[P]) startLocked(w *waiter[P]) {
	ctx, cancel := context.WithCancel(context.Background())
	b := &backend[P]{
		cancel: cancel, prepare: make(chan func(context.Context, P) (bool, error), 1),
		measure: make(chan struct{}, 1), gone: make(chan struct{}), program: p.programLocked(w.Program), placeholder: w.Placeholder,
	}
	p.backends = append(p.backends, b)
	if !b.placeholder {
		p.counts.Started++
	}
	p.assignLocked(b, w)
	p.goroutines.Go(func() { p.runBackend(ctx, b, w.Start) })
}

// assignLocked gives a new or adopted backend the key that w asks for.
func (p *Pool[P]) assignLocked(b *backend[P], w *waiter[P]) {
	p.setStateLocked(b, Starting)
	b.key, b.group, b.maxAge, b.born = w.Key, w.Group, w.MaxAge, time.Now()
	b.idleTimeout = p.options.IdleTimeout
	if w.IdleTimeout > 0 && (b.idleTimeout == 0 || w.IdleTimeout < b.idleTimeout) {
		b.idleTimeout = w.IdleTimeout
	}
	b.starter, w.started, b.overdue = w, b, false
	b.lastOwner = nil
	b.owners, _ = p.formerOwners.Peek(w.Key)
	b.growth = growth{prepared: w.Prepare != nil, lastGrew: b.born}
	if w.Exclusive {
		b.exclusiveTo = w.Owner
	}
	p.scheduleAtLocked(b.born.Add(overdueAfter))
	b.prepare <- w.Prepare // never blocks: an idle backend has already received the previous one
}

// runBackend takes a backend from launch to teardown. It frees the slot only after the
// process is closed.
func (p *Pool[P]) runBackend(ctx context.Context, b *backend[P], start func(context.Context) (P, error)) {
	process, err := start(ctx)
	if err != nil {
		p.change(func() { p.finishStartLocked(b, true, err) })
	} else {
		p.change(func() { b.process, b.launched = process, true })
		var watcher sync.WaitGroup
		watcher.Go(func() { p.watchMemory(ctx, b, process) })
		p.prepareUntilEnd(ctx, b, process)
		var reason string
		p.change(func() { reason = b.retired })
		process.Close(reason)
		watcher.Wait()
	}
	p.change(func() {
		p.backends = slices.DeleteFunc(p.backends, func(other *backend[P]) bool { return other == b })
		if !b.placeholder {
			p.counts.countEnd(b.retired)
		}
	})
	close(b.gone)
}

// prepareUntilEnd runs Request.Prepare each time the backend is given a key. It returns
// when the process exits or the pool ends the backend.
func (p *Pool[P]) prepareUntilEnd(ctx context.Context, b *backend[P], process P) {
	prepareWith := func(prepare func(context.Context, P) (bool, error)) {
		shareable, err := true, error(nil)
		if prepare != nil {
			shareable, err = prepare(ctx, process)
		}
		p.change(func() { p.finishStartLocked(b, shareable, err) })
	}
	// Run the first Prepare even if the process has already exited, so that the waiter gets
	// the error. Otherwise it would queue again, and a program that exits at once would be
	// restarted for ever.
	prepareWith(<-b.prepare)
	for {
		select {
		case prepare := <-b.prepare:
			prepareWith(prepare)
		case <-process.Done():
			p.change(func() {
				if b.starter != nil { // died while being adopted: its waiter queues again
					b.starter.started, b.starter = nil, nil
				}
				p.endLocked(b, reasonExited)
			})
			return
		case <-ctx.Done():
			return
		}
	}
}

func (p *Pool[P]) finishStartLocked(b *backend[P], shareable bool, err error) {
	if b.state == Ending {
		return
	}
	if !shareable {
		b.retire(reasonRetired)
	}
	b.program.noteStart(err != nil && (!b.launched || b.exited()))
	if err != nil {
		for _, w := range slices.Clone(p.waiters) {
			if w.started == b || w.started == nil && b.suits(w) {
				p.answerLocked(w, nil, err)
			}
		}
		p.endLocked(b, reasonFailed)
		return
	}
	// An overdue start leaves two backends for one key. One is enough, so the later serves only its starter.
	if b.exclusiveTo == nil && p.findLocked(b.isCoveredBy) != nil {
		b.retire(reasonSurplus)
	}
	p.setStateLocked(b, Idle)
	if b.starter != nil {
		p.lendLocked(b, b.starter)
	}
}
