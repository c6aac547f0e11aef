package backend

import (
	"sync"
	"time"

	"github.com/tfpool/tfpool/pool"
)

// Pool holds one proxy's backends.
type Pool = pool.Pool[*Backend]

// Lease is a hold on one.
type Lease = pool.Lease[*Backend]

// Retire stops a backend from being lent again, and keeps the reason for the log and for status.
func Retire(on *Lease, why string) {
	on.Process().retiredBecause.CompareAndSwap(nil, &why)
	on.Retire()
}

// HasSideEffects reports whether the backend has run a program, listens on a port or holds a file lock.
func (b *Backend) HasSideEffects() bool {
	effect := b.Process.SideEffect()
	if effect != "" {
		b.retiredBecause.CompareAndSwap(nil, &effect)
	}
	return effect != ""
}

// RetireIfItHasSideEffects reports whether a backend must not be lent again, and sees to that.
func RetireIfItHasSideEffects(on *Lease) bool {
	found := on.Process().HasSideEffects()
	if found {
		on.Retire()
	}
	return found
}

// inspectionInterval keeps inspections to about a hundredth of the time. One reads much of /proc,
// and costs several times as much as a validation.
const inspectionInterval = 250 * time.Millisecond

// Inspector looks for side effects in the shared blank backends that one session calls: at
// its first call to each, now and then while the calls go on, and when the session ends.
type Inspector struct {
	mu        sync.Mutex
	inspected map[*Backend]time.Time
	// owed holds a lease on each backend that has been called since it was inspected.
	owed   map[*Backend]*Lease
	closed bool
}

// NewInspector returns one that has seen no backend.
func NewInspector() *Inspector {
	return &Inspector{inspected: map[*Backend]time.Time{}, owed: map[*Backend]*Lease{}}
}

// Retires is RetireIfItHasSideEffects, unless the session has inspected the backend lately.
func (i *Inspector) Retires(on *Lease) bool {
	b := on.Process()
	i.mu.Lock()
	due := i.closed || time.Since(i.inspected[b]) >= inspectionInterval
	if due {
		i.inspected[b] = time.Now()
		delete(i.owed, b)
	} else {
		i.owed[b] = on
	}
	i.mu.Unlock()
	return due && RetireIfItHasSideEffects(on)
}

// Close makes the inspections that are owed.
func (i *Inspector) Close() {
	i.mu.Lock()
	owed := i.owed
	i.owed, i.closed = nil, true
	i.mu.Unlock()
	for b, on := range owed {
		select {
		case <-b.Done(): // its pid may be another's by now
		default:
			RetireIfItHasSideEffects(on)
		}
	}
}
