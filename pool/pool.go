// Package pool keeps processes by key and lends them out, within a cap.
//
// It guarantees that a process serves only its own key, that one with a call in
// flight or with kept state is not ended before Close, and that a slot is free
// only when the Close of its process has returned.
package pool

import (
	"cmp"
	"context"
	"errors"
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
	// ErrNoOwner is returned by Acquire for a Request whose Owner is nil.
	ErrNoOwner = errors.New("the request has no Owner: give each party a &pool.Owner{} of its own")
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

// Options are a pool's limits. A zero limit means none.
type Options struct {
	// MaxBackends counts processes that are starting or ending, too.
	MaxBackends int
	// MaxLaunches is how many calls of Request.Start may be under way.
	MaxLaunches int
	// MaxMemory is for all backends together. One over MaxBackendMemory is retired.
	MaxMemory, MaxBackendMemory int64
	IdleTimeout                 time.Duration
	QueueTimeout                time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

// Owner is a party that holds leases. Owners are told apart by address. The
// process ids let the pool see that one owner waits on another's behalf.
// Owners without one may all be the same party.
type Owner struct {
	Pid       int
	Ancestors []int
	// Since, if set, is the owner's place in the queue for all its requests, so
	// that work under way finishes before more begins.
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
	// Placeholder asks for room for a process that runs elsewhere. The backend takes a slot and
	// memory like any other, but is left out of Counts and of Snapshot.Backends.
	Placeholder bool

	// Start launches a process. Its context outlasts the call of Acquire for as
	// long as others wait for the same start.
	Start func(context.Context) (P, error)
	// Adopts, if set, is a key whose idle backend may be used instead of Start.
	Adopts string
	// Prepare, if set, runs once before the backend is lent under Key. The
	// outcome, backend or error, reaches other waiters only if it is shareable.
	Prepare func(context.Context, P) (shareable bool, err error)

	// Program is the same for backends that are alike in size, and likely to fail alike.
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
	options Options
	lives   sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	backends []*backend[P]
	waiters  []*waiter[P] // in order of arrival
	// Idle backends, split so that a stream of one-off keys evicts only its own kind.
	neverReused, reused *simplelru.LRU[*backend[P], struct{}]
	// regulars are keys whose backends were reused, so that a replacement is spared as well.
	regulars *simplelru.LRU[string, struct{}]
	timer    *time.Timer
	programs map[string]*program
	// relieved is when a busy backend was last retired for a waiter's sake.
	relieved time.Time
	counts   Counts
}

// New returns an empty pool.
func New[P Process](options Options) *Pool[P] {
	if options.MaxBackends <= 0 {
		options.MaxBackends = math.MaxInt32
	}
	options.MaxLaunches = cmp.Or(options.MaxLaunches, math.MaxInt32)
	options.MaxMemory = cmp.Or(options.MaxMemory, math.MaxInt64)
	options.MaxBackendMemory = cmp.Or(options.MaxBackendMemory, math.MaxInt64)
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	p := &Pool[P]{options: options, programs: map[string]*program{}}
	// The pool does the evicting, and only a size below one is an error.
	p.neverReused, _ = simplelru.NewLRU[*backend[P], struct{}](math.MaxInt32, nil)
	p.reused, _ = simplelru.NewLRU[*backend[P], struct{}](math.MaxInt32, nil)
	p.regulars, _ = simplelru.NewLRU[string, struct{}](rememberedKeys, nil)
	return p
}

type waiter[P Process] struct {
	Request[P]
	since   time.Time
	started *backend[P] // the start made for this waiter, which it always gets

	answered chan struct{}
	lease    *Lease[P]
	err      error
}

func (w *waiter[P]) place() time.Time { return cmp.Or(w.Owner.Since, w.since) }

// Acquire waits for a backend. The lease comes with one call begun, so that it
// cannot be taken back before its first use: call End as well as Release.
func (p *Pool[P]) Acquire(ctx context.Context, request Request[P]) (*Lease[P], error) {
	if request.Owner == nil {
		return nil, ErrNoOwner
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w := &waiter[P]{Request: request, since: time.Now(), answered: make(chan struct{})}
	p.change(func() {
		i := len(p.waiters)
		for i > 0 && p.waiters[i-1].place().After(w.place()) {
			i--
		}
		p.waiters = slices.Insert(p.waiters, i, w)
	})
	select {
	case <-w.answered:
	case <-ctx.Done():
		p.change(func() { p.answerLocked(w, nil, context.Cause(ctx)) })
		if w.lease != nil { // the hand-off won the race
			w.lease.End()
			w.lease.Release()
			return nil, context.Cause(ctx)
		}
	}
	return w.lease, w.err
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

// Recycle retires every backend, and waits until those that nobody holds are gone.
func (p *Pool[P]) Recycle() {
	var leaving []chan struct{}
	p.change(func() {
		for _, b := range p.backends {
			if b.retire(reasonRecycled); b.state == Idle || b.state == Ending {
				leaving = append(leaving, b.gone)
			}
		}
	})
	for _, gone := range leaving {
		<-gone
	}
}

// AwaitEnding waits until the backends of a Request.Program that are being torn
// down now are gone, and have let go of their ports and locks.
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
	p.lives.Wait()
}

// change runs edit under the lock, then acts on whatever it made possible.
func (p *Pool[P]) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.scheduleLocked()
}
