// Package pool keeps processes by key and leases them to callers, up to a limit.
//
// It guarantees three things. A process serves only its own key. A process with a call in
// flight, or with state marked by Lease.Keep, is not ended before Pool.Close. A slot
// becomes free only after Process.Close has returned.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

var (
	// ErrClosed is returned by Acquire once Close has begun.
	ErrClosed = errors.New("the pool is closed")
	// ErrQueueTimeout is returned by Acquire after Options.QueueTimeout.
	ErrQueueTimeout = errors.New("timed out waiting for a backend")
	// ErrSlowStart wraps ErrQueueTimeout. The request was waiting for a backend that another request had started.
	ErrSlowStart = fmt.Errorf("%w that is still starting", ErrQueueTimeout)
	// ErrNoOwner is returned by Acquire for a Request whose Owner is nil.
	ErrNoOwner = errors.New("the request has no Owner: set Request.Owner, one for each caller")
	// ErrNoRoom is returned by Acquire for an Optional request that would have to wait.
	ErrNoRoom = errors.New("the pool has no room to spare")
)

const rememberedKeys = 1024

// Process is what the pool keeps.
type Process interface {
	Pid() int
	// Done is closed when the process has exited, for any reason.
	Done() <-chan struct{}
	// Memory returns the bytes that ending the process would free.
	Memory() int64
	// Close ends the process and returns when nothing of it is left. The
	// reason is one of those in Counts.Ended.
	Close(reason string)
}

// Holder is a Process that may hold things which others depend on, such as a port or a file lock.
// While it does, it is not taken back. The pool asks under its lock, so the answer must be quick.
type Holder interface{ Holds() bool }

// Options are a pool's limits. A zero limit means none.
type Options struct {
	// MaxBackends counts processes that are starting or ending, too.
	MaxBackends int
	// Elastic makes MaxBackends a limit on what is kept, and not on what is in use. Idle backends
	// still end to make room, but no request waits for a slot, and no lease is taken back.
	Elastic bool
	// MaxIdle limits how many backends are kept that nobody holds.
	MaxIdle int
	// MaxUnprovenMemory limits the bytes held by idle backends that have served fewer than three
	// owners, so that keys which come once do not fill the pool. If a key comes back soon, its count goes on.
	MaxUnprovenMemory int64
	// MaxLaunches limits how many calls of Request.Start run at once.
	MaxLaunches int
	// MaxMemory limits the bytes used by all backends together. Only an owner that holds no backend
	// waits for it, since the others free theirs by finishing. A backend that uses more than
	// MaxBackendMemory is retired.
	MaxMemory, MaxBackendMemory int64
	// FreeMemory, if set, returns the bytes that the machine can spare. Past MaxMemory, a request
	// then waits only if those are too few, and after QueueTimeout it goes ahead instead of failing.
	FreeMemory   func() int64
	IdleTimeout  time.Duration
	QueueTimeout time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

// Owner identifies who holds a lease. Owners are compared by pointer. Pid and Ancestors
// let the pool detect a deadlock, where a lease holder waits for a child process that is
// itself queued. For that purpose, all owners with no Pid are assumed to be the same
// process.
type Owner struct {
	Pid       int
	Ancestors []int
	// Since, if set, orders the owner's requests in the queue in place of their arrival time,
	// so that work under way finishes before newer work begins.
	Since time.Time
}

// Request asks for a backend, and says how to make one if none is free.
type Request[P Process] struct {
	Key   string
	Owner *Owner
	// Exclusive keeps all other owners off the backend while the lease lasts.
	Exclusive bool
	// Patient exempts the request from Options.QueueTimeout.
	Patient bool
	// Optional asks only for room that nobody waits for. With none, Acquire returns ErrNoRoom.
	Optional bool
	// Waits, if set, is called once if the request finds no room. No lease is taken back until
	// it has returned, so it may call Pool.Resize instead.
	Waits func()
	// Placeholder reserves room for a process that someone else runs. The backend takes a slot
	// and memory like any other, but is left out of Counts and of Snapshot.Backends.
	Placeholder bool

	// Start launches a process. Its context is not Acquire's: the launch goes on for as long
	// as any request is waiting for it.
	Start func(context.Context) (P, error)
	// Adopts, if set, is another key. An idle backend with that key may be prepared and moved
	// to Key, which saves a call of Start.
	Adopts string
	// Prepare, if set, runs once before the backend is first leased under Key. If it returns
	// shareable false, the backend or the error goes to this request only, and not to others
	// that wait for the same key.
	Prepare func(context.Context, P) (shareable bool, err error)

	// Program names the executable. Backends with the same Program share a memory estimate,
	// and a backoff after a crash at start.
	Program string
	// Group names the new backend for Pool.Retire.
	Group string
	// MaxAge, if set, retires the new backend at that age.
	MaxAge time.Duration
	// IdleTimeout, if set, shortens the pool's for the new backend.
	IdleTimeout time.Duration
}

// Pool is safe for concurrent use.
type Pool[P Process] struct {
	options    Options
	goroutines sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	backends []*backend[P]
	waiters  []*waiter[P] // ordered by queuedAt
	// Idle backends. Those that have had few owners are evicted first, so that many one-off keys cannot
	// push out the backends that are in regular use.
	unproven, proven *simplelru.LRU[*backend[P], struct{}]
	// formerOwners holds the counts of owners of the last MaxBackends keys whose backends have ended. A new backend goes on from there.
	formerOwners *simplelru.LRU[string, int]
	timer        *time.Timer
	// wakeAt is when the timer fires, or zero if it is stopped.
	wakeAt   time.Time
	programs map[string]*program
	// starvationRetiredAt is when preventStarvationLocked last retired a backend.
	starvationRetiredAt time.Time
	// notifying counts the calls of Request.Waits that are due or under way.
	notifying int
	counts    Counts
}

// New returns an empty pool.
func New[P Process](options Options) *Pool[P] {
	if options.MaxBackends <= 0 {
		options.MaxBackends = math.MaxInt32
	}
	options.MaxLaunches = cmp.Or(options.MaxLaunches, math.MaxInt32)
	options.MaxUnprovenMemory = cmp.Or(options.MaxUnprovenMemory, math.MaxInt64)
	options.MaxIdle = cmp.Or(options.MaxIdle, math.MaxInt32)
	options.MaxMemory = cmp.Or(options.MaxMemory, math.MaxInt64)
	options.MaxBackendMemory = cmp.Or(options.MaxBackendMemory, math.MaxInt64)
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	p := &Pool[P]{options: options, programs: map[string]*program{}}
	// The lists are unbounded because the pool evicts for itself. NewLRU fails only for a size below 1.
	p.unproven, _ = simplelru.NewLRU[*backend[P], struct{}](math.MaxInt32, nil)
	p.proven, _ = simplelru.NewLRU[*backend[P], struct{}](math.MaxInt32, nil)
	p.formerOwners, _ = simplelru.NewLRU[string, int](min(options.MaxBackends, rememberedKeys), nil)
	return p
}

type waiter[P Process] struct {
	Request[P]
	since   time.Time
	started *backend[P] // the backend being started for this waiter, which gets it first

	// lacks is what the scheduler last found it to be waiting for. The first time, blocked is closed.
	lacks      Shortage
	blocked    chan struct{}
	wasBlocked bool

	answered chan struct{}
	lease    *Lease[P]
	err      error
}

func (w *waiter[P]) queuedAt() time.Time {
	if w.Optional {
		return w.since
	}
	return cmp.Or(w.Owner.Since, w.since)
}

// Acquire waits for a backend. The lease is returned as if Begin had been called once, so
// that the pool cannot take the backend back before its first use. The caller must
// therefore call End as well as Release.
func (p *Pool[P]) Acquire(ctx context.Context, request Request[P]) (*Lease[P], error) {
	if request.Owner == nil {
		return nil, ErrNoOwner
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w := &waiter[P]{Request: request, since: time.Now(), blocked: make(chan struct{}), answered: make(chan struct{})}
	cancel := func() { p.change(func() { p.answerLocked(w, nil, context.Cause(ctx)) }) }
	p.enqueue(w)
	select {
	case <-w.blocked:
	case <-w.answered:
	case <-ctx.Done():
		cancel()
	}
	select {
	case <-w.blocked: // the scheduler has counted this call, even if the wait is over by now
		w.Waits()
		p.change(func() { p.notifying-- })
	default:
	}
	select {
	case <-w.answered:
	case <-ctx.Done():
		cancel()
		if w.lease != nil { // a lease was granted just before the cancellation
			w.lease.End()
			w.lease.Release()
			return nil, context.Cause(ctx)
		}
	}
	return w.lease, w.err
}

func (p *Pool[P]) enqueue(w *waiter[P]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := len(p.waiters)
	for i > 0 && p.waiters[i-1].queuedAt().After(w.queuedAt()) {
		i--
	}
	p.waiters = slices.Insert(p.waiters, i, w)
	if p.queueIsLongLocked() {
		// To join a backend that is in use takes nothing from those who wait.
		inUse := p.findLocked(func(b *backend[P]) bool { return b.state == Leased && b.suits(w) })
		if inUse != nil && !inUse.exited() && !(&alarm{now: w.since}).due(inUse.born, inUse.maxAge) {
			p.lendLocked(inUse, w)
			p.scheduleSoonLocked()
			return
		}
	}
	p.scheduleLocked()
}

// answerLocked ends a wait. Only the first answer counts.
func (p *Pool[P]) answerLocked(w *waiter[P], lease *Lease[P], err error) {
	i := slices.Index(p.waiters, w)
	if i < 0 {
		return
	}
	p.waiters = slices.Delete(p.waiters, i, i+1)
	if w.started != nil {
		w.started.starter = nil
	}
	w.lease, w.err = lease, err
	close(w.answered)
}

// Resize changes MaxBackends to what limit returns, which must be at least 1. Limit gets the present
// limit, and the number of backends that exist or are asked for. If the pool is then too large, it
// ends idle backends and takes quiet ones back. Resize returns the most that can exist until the next call.
func (p *Pool[P]) Resize(limit func(present, wanted int) int) (most int) {
	p.change(func() {
		wanted := len(p.backends)
		for _, w := range p.waiters {
			if w.started == nil {
				wanted++
			}
		}
		p.options.MaxBackends = limit(p.options.MaxBackends, wanted)
		most = max(p.options.MaxBackends, len(p.backends))
	})
	return most
}

// Retire stops lending the backends of a group. Each ends when its leases do.
func (p *Pool[P]) Retire(group string) {
	p.change(func() {
		for _, b := range p.backends {
			if b.group == group {
				b.retire(reasonRetired)
			}
		}
	})
}

// Recycle retires every backend. It waits for the idle ones to exit, but not for the leased ones.
func (p *Pool[P]) Recycle() {
	var leaving []chan struct{}
	p.change(func() {
		for _, b := range p.backends {
			b.retire(reasonRecycled)
			if b.state == Idle || b.state == Ending {
				leaving = append(leaving, b.gone)
			}
		}
	})
	for _, gone := range leaving {
		<-gone
	}
}

// AwaitEnding waits until every backend of a Request.Program that is now in state Ending
// has exited, and so released its ports and locks.
func (p *Pool[P]) AwaitEnding(ctx context.Context, program string) error {
	var leaving []chan struct{}
	p.mu.Lock()
	for _, b := range p.backends {
		if b.state == Ending && b.launched && b.program == p.programs[program] {
			leaving = append(leaving, b.gone)
		}
	}
	p.mu.Unlock()
	for _, gone := range leaving {
		select {
		case <-gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close fails all waiters, ends all backends, leased or not, and returns when
// they are gone.
func (p *Pool[P]) Close() {
	p.change(func() { p.closed = true })
	p.goroutines.Wait()
}

// change runs edit under the lock, then runs the scheduler.
func (p *Pool[P]) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.scheduleLocked()
}
