package pool

import (
	"context"
	"slices"
	"time"
)

// How often a backend's memory is read, besides when a lease begins or ends.
const (
	memoryPollInUse = 200 * time.Millisecond
	memoryPollIdle  = 5 * time.Second
)

// steadyAfter is how long a new backend must grow by no more than 5% to count as settled.
const steadyAfter = 2 * time.Second

// watchMemory polls a backend's memory until ctx ends.
func (p *Pool[P]) watchMemory(ctx context.Context, b *backend[P], process P) {
	for {
		memory, pause := process.Memory(), memoryPollInUse
		p.mu.Lock()
		b.noteMemory(memory)
		if b.state == Idle {
			pause = memoryPollIdle
		}
		if memory > p.options.MaxBackendMemory {
			b.retire(reasonTooLarge)
		}
		p.shedMemoryLocked() // now, so that nothing over a limit is lent before the scheduler's next run
		p.scheduleSoonLocked()
		p.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-b.measure:
		case <-time.After(pause):
		}
	}
}

func (b *backend[P]) askForMeasure() {
	select {
	case b.measure <- struct{}{}:
	default:
	}
}

// growth tracks a new backend until its size has settled: a lease on it has ended, or it
// has stopped growing for steadyAfter. Later growth is treated as a leak, and does not
// raise the estimate for its program.
type growth struct {
	prepared, served, settled bool
	baseline                  int64
	lastGrew                  time.Time
}

func (b *backend[P]) noteMemory(memory int64) {
	b.memory = memory
	if b.settled {
		return
	}
	if memory > b.baseline+b.baseline/20 {
		b.baseline, b.lastGrew = memory, time.Now()
	}
	b.settled = b.served || time.Since(b.lastGrew) >= steadyAfter
	program := b.program
	if b.settled && b.prepared {
		// Lower the estimate by only 1/8 for each backend, so that one small
		// backend does not erase what the large ones showed.
		program.peak, program.measured = program.peak-program.peak/8, true
	}
	program.peak = max(program.peak, memory)
}

// memoryEstimateLocked returns the memory to reserve for a new backend of a program. It is
// at most half of MaxMemory, or one huge backend would stop all others of that program
// from starting.
func (p *Pool[P]) memoryEstimateLocked(g *program) int64 {
	return min(g.peak, p.options.MaxBackendMemory, p.options.MaxMemory/2)
}

// mustWaitForEstimateLocked reports whether w must wait because its program has no memory
// estimate yet and MaxLaunches of its backends are still growing. Without this, a burst of
// requests could overshoot MaxMemory.
func (p *Pool[P]) mustWaitForEstimateLocked(w *waiter[P], g *program, clock *alarm) bool {
	if p.options.FreeMemory != nil || g.measured {
		return false
	}
	growing := 0
	for _, b := range p.backends {
		if b.program == g && !b.settled && !clock.due(b.born, slowLaunchAfter) {
			growing++
		}
	}
	return growing >= p.options.MaxLaunches && !p.underWayLocked(w)
}

// mustWaitForMemoryLocked is for a request that does not fit into MaxMemory. Behind is set if an earlier one waits.
func (p *Pool[P]) mustWaitForMemoryLocked(w *waiter[P], wanted load, behind bool, clock *alarm) bool {
	switch {
	case p.underWayLocked(w), p.options.FreeMemory != nil && clock.due(w.since, p.options.QueueTimeout):
		return false
	case behind:
		return true
	case wanted.slots == 1 && p.stalledLocked(clock):
		return false
	case p.options.FreeMemory == nil:
		return true
	}
	growth := p.memoryOfLocked((*backend[P]).stays)
	for _, b := range p.backends {
		growth -= b.memory
	}
	return wanted.memory+growth > p.options.FreeMemory()
}

// underWayLocked reports whether some backend cannot come free before w is served: its holder is
// w's own process or an ancestor of it, or it has itself started that process.
func (p *Pool[P]) underWayLocked(w *waiter[P]) bool {
	awaits := func(holder *Owner) bool {
		return holder.Pid == w.Owner.Pid || slices.Contains(w.Owner.Ancestors, holder.Pid)
	}
	return p.findLocked(func(b *backend[P]) bool {
		return b.starter != nil && awaits(b.starter.Owner) || slices.ContainsFunc(b.leases, func(l *Lease[P]) bool { return awaits(l.owner) }) ||
			b.launched && slices.Contains(w.Owner.Ancestors, b.process.Pid())
	}) != nil
}

// load is the slots and memory that a set of backends needs.
type load struct {
	slots  int
	memory int64
}

func (l load) plus(memory int64) load { return load{l.slots + 1, l.memory + memory} }

// memoryOfLocked returns what the backends for which include returns true will use once they have settled.
func (p *Pool[P]) memoryOfLocked(include func(*backend[P]) bool) (memory int64) {
	for _, b := range p.backends {
		switch {
		case !include(b):
		case b.settled:
			memory += b.memory
		default:
			memory += max(b.memory, p.memoryEstimateLocked(b.program))
		}
	}
	return memory
}

// shedMemoryLocked acts when backends have grown past MaxMemory. It ends idle backends
// first, and then retires the largest of the rest.
func (p *Pool[P]) shedMemoryLocked() {
	for {
		var staying, lendable int64
		var largest *backend[P]
		for _, b := range p.backends {
			if b.state != Ending {
				staying += b.memory
			}
			if b.retired == "" {
				lendable += b.memory
				if largest == nil || b.memory > largest.memory {
					largest = b
				}
			}
		}
		switch {
		case staying > p.options.MaxMemory && p.evictLocked(reasonMemory):
		case lendable > p.options.MaxMemory:
			largest.retire(reasonMemory)
		default:
			return
		}
	}
}

// stalledLocked reports whether every backend is leased and has had no call for 200 ms.
// Waiting longer would then free no memory. A placeholder stands for calls that the pool does not see.
func (p *Pool[P]) stalledLocked(clock *alarm) bool {
	return p.findLocked(func(b *backend[P]) bool {
		return b.state != Leased || b.busy() || b.placeholder || !clock.due(b.quietSince, 2*takeBackBlockedAfter)
	}) == nil
}

// provenOwners is more than the two commands that a controller runs to reconcile one resource.
const provenOwners = 3

// shedUnprovenLocked keeps the seldom used backends that became idle last, as many as fit. The newest always stays.
func (p *Pool[P]) shedUnprovenLocked() {
	var held int64
	newestLast := p.unproven.Keys()
	for i, b := range slices.Backward(newestLast) {
		if held += b.memory; i < len(newestLast)-1 && held > p.options.MaxUnprovenMemory {
			p.endLocked(b, reasonUnproven)
		}
	}
}
