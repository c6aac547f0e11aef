// Package quota holds a provider's calls to the limits that the operator has set.
package quota

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// Limits are those of one provider. A zero field sets none.
type Limits struct {
	// Calls is the most in flight at once.
	Calls     int
	PerSecond float64
}

// Limiter counts the calls of one run, or of all runs with one key. Its semaphores serve waiters in order.
type Limiter struct {
	inFlight *semaphore.Weighted // nil for no limit
	pace     *rate.Limiter       // the same
	// next is held by the call whose turn it is. A run's is held for the whole wait. A key's is held only for the
	// wait for the pace, so that a call through PaceOnly never waits behind one that needs a place.
	next *semaphore.Weighted
}

// New returns a Limiter that allows no burst.
func New(limits Limits) *Limiter {
	l := &Limiter{next: semaphore.NewWeighted(1)}
	if limits.Calls > 0 {
		l.inFlight = semaphore.NewWeighted(int64(limits.Calls))
	}
	if limits.PerSecond > 0 {
		l.pace = rate.NewLimiter(rate.Limit(limits.PerSecond), 1)
	}
	return l
}

// PaceOnly returns the Limiter without its limit on calls in flight. That is for a nested run, since the call
// that started it may hold the last place.
func (l *Limiter) PaceOnly() *Limiter { return &Limiter{pace: l.pace, next: l.next} }

// Wait returns when the Limiters of a run and of a key both allow a call. Call done when the call has returned.
func Wait(ctx context.Context, run, key *Limiter) (done func(), err error) {
	// One call of a run waits at a time. Otherwise two that got the run's places together would race for the key's.
	endRunsTurn, err := acquire(ctx, run.next)
	if err != nil {
		return nil, err
	}
	defer endRunsTurn()
	if done, err = acquire(ctx, run.inFlight, key.inFlight); err != nil {
		return nil, err
	}
	endKeysTurn, err := acquire(ctx, key.next)
	if err == nil {
		defer endKeysTurn()
		err = awaitPaces(ctx, run.pace, key.pace)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func acquire(ctx context.Context, all ...*semaphore.Weighted) (release func(), err error) {
	all = slices.DeleteFunc(all, isNil)
	held := 0
	release = func() {
		for _, s := range all[:held] {
			s.Release(1)
		}
	}
	for ; held < len(all); held++ {
		if all[held].Acquire(ctx, 1) != nil {
			release()
			return nil, context.Cause(ctx)
		}
	}
	return release, nil
}

func isNil[T any](limit *T) bool { return limit == nil }

// awaitPaces takes its tokens all at one moment. Waiting for one pace after the other would bunch up the calls of the first.
func awaitPaces(ctx context.Context, paces ...*rate.Limiter) error {
	paces = slices.DeleteFunc(paces, isNil)
	for _, pace := range paces {
		if lacking := 1 - pace.Tokens(); lacking > 0 {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(time.Duration(lacking / float64(pace.Limit()) * float64(time.Second))):
			}
		}
	}
	for _, pace := range paces {
		pace.Reserve()
	}
	return nil
}

// Table holds a Limiter for each key that is in use. The zero Table is ready.
type Table struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	*Limiter
	users int
}

// Get returns a key's Limiter. Call leave when the session has ended.
func (t *Table) Get(key string, limits Limits) (_ *Limiter, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[string]*entry{}
	}
	for other, e := range t.entries {
		if e.users == 0 && (e.pace == nil || e.pace.Tokens() >= 1) { // a new one would be the same
			delete(t.entries, other)
		}
	}
	e := t.entries[key]
	if e == nil {
		e = &entry{Limiter: New(limits)}
		t.entries[key] = e
	}
	e.users++
	return e.Limiter, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		e.users--
	}
}
