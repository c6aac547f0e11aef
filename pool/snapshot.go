package pool

import (
	"maps"
	"time"
)

// Snapshot is the pool at one moment.
type Snapshot[P Process] struct {
	// Backends lists those that have a process, oldest slot first.
	Backends []Backend[P]
	// Waiters are in the order of the queue.
	Waiters []Waiter
	Counts  Counts
	// Held counts the backends that each owner holds, placeholders included.
	Held map[*Owner]int
}

// Waiter is a request that has no backend yet.
type Waiter struct {
	Owner   *Owner
	Program string
	Waited  time.Duration
	// Starting is set if a backend for it is being started.
	Starting bool
	// Lacks is set if it waits for room.
	Lacks Shortage
}

// Backend is one backend in a Snapshot.
type Backend[P Process] struct {
	Process   P
	Key       string
	State     State
	Exclusive bool
	Retired   bool
	Age       time.Duration
	Memory    int64
	Owners    int
	Calls     int
}

// Counts are totals since New.
type Counts struct {
	// Hits counts the leases that reused a backend started for another request.
	Hits    int
	Started int
	// OverCap counts starts beyond the limits, made to break a deadlock.
	OverCap int
	// Ended counts backends by the reason for their end.
	Ended map[string]int
}

func (c *Counts) countEnd(reason string) {
	if c.Ended == nil {
		c.Ended = map[string]int{}
	}
	c.Ended[reason]++
}

// Snapshot reports what the pool holds.
func (p *Pool[P]) Snapshot() Snapshot[P] {
	p.mu.Lock()
	defer p.mu.Unlock()
	snapshot := Snapshot[P]{Counts: p.counts, Held: map[*Owner]int{}}
	snapshot.Counts.Ended = map[string]int{}
	maps.Copy(snapshot.Counts.Ended, p.counts.Ended)
	for _, w := range p.waiters {
		starting := w.started != nil || p.findLocked(func(b *backend[P]) bool { return b.suits(w) }) != nil
		snapshot.Waiters = append(snapshot.Waiters, Waiter{Owner: w.Owner, Program: w.Program, Waited: time.Since(w.since), Starting: starting, Lacks: w.lacks})
	}
	for _, b := range p.backends {
		owners, calls := map[*Owner]bool{}, 0
		for _, lease := range b.leases {
			owners[lease.owner] = true
			calls += lease.calls
		}
		for owner := range owners {
			snapshot.Held[owner]++
		}
		if !b.launched || b.placeholder {
			continue
		}
		snapshot.Backends = append(snapshot.Backends, Backend[P]{
			Process: b.process, Key: b.key, State: b.state, Exclusive: b.exclusiveTo != nil,
			Retired: b.retired != "", Age: time.Since(b.born), Memory: b.memory, Owners: len(owners), Calls: calls,
		})
	}
	return snapshot
}
