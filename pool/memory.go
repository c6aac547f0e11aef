package pool

import (
	"context"
	"time"
)

// How often a backend's memory is read, besides when a lease begins or ends.
const (
	gaugeInUse = 200 * time.Millisecond
	gaugeIdle  = 5 * time.Second
)

const steadyAfter = 2 * time.Second

// gauge follows a backend's memory until it is told to end.
func (p *Pool[P]) gauge(ctx context.Context, b *backend[P], process P) {
	for {
		memory, pause := process.Memory(), gaugeInUse
		p.change(func() {
			b.noteMemory(memory)
			if b.state == Idle {
				pause = gaugeIdle
			}
		})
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

// growth follows a new backend until its size says something: a lease has
// ended, or it has stopped growing. Later growth is a leak.
type growth struct {
	prepared, served, grown bool
	level                   int64
	rose                    time.Time
}

func (b *backend[P]) noteMemory(memory int64) {
	if b.memory = memory; b.grown {
		return
	}
	if memory > b.level+b.level/20 {
		b.level, b.rose = memory, time.Now()
	}
	b.grown = b.served || time.Since(b.rose) >= steadyAfter
	program := b.program
	if b.grown && b.prepared { // it sinks slowly, so that one small backend does not hide the large ones
		program.peak, program.measured = program.peak-program.peak/8, true
	}
	program.peak = max(program.peak, memory)
}

// reserveLocked is capped, or one giant would keep all others of its program out.
func (p *Pool[P]) reserveLocked(g *program) int64 {
	return min(g.peak, p.options.MaxBackendMemory, p.options.MaxMemory/2)
}

// unmeasuredLocked holds a burst back until the pool knows what to reserve for it.
func (p *Pool[P]) unmeasuredLocked(w *waiter[P], g *program, clock *alarm) bool {
	growing := 0
	for _, b := range p.backends {
		if w.Placeholder && b.placeholder && b.firstOwner == w.Owner {
			return false // none of an owner's processes starts, or grows, until it has all its room
		}
		if b.program == g && !b.grown && !g.measured && !clock.due(b.born, launchPatience) {
			growing++
		}
	}
	return growing >= p.options.MaxLaunches
}

// load is what some backends take, or would.
type load struct {
	slots  int
	memory int64
}

func (l load) plus(memory int64) load { return load{l.slots + 1, l.memory + memory} }

// fitsLocked reports whether there is room for more beside the backends that count.
func (p *Pool[P]) fitsLocked(more load, counts func(*backend[P]) bool) bool {
	for _, b := range p.backends {
		switch {
		case !counts(b):
		case b.grown:
			more = more.plus(b.memory)
		default:
			more = more.plus(max(b.memory, p.reserveLocked(b.program)))
		}
	}
	return more.slots <= p.options.MaxBackends && more.memory <= p.options.MaxMemory
}

// shedMemoryLocked answers growth: idle backends go, and then the largest are retired.
func (p *Pool[P]) shedMemoryLocked() {
	for {
		var staying, lendable int64
		var largest *backend[P]
		for _, b := range p.backends {
			if b.state != Ending {
				staying += b.memory
			}
			if b.retired == "" {
				if lendable += b.memory; largest == nil || b.memory > largest.memory {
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

// stalledLocked reports that no call is in flight, so waiting would free no memory.
func (p *Pool[P]) stalledLocked(clock *alarm) bool {
	return p.findLocked(func(b *backend[P]) bool {
		return b.state != Leased || b.busy() || !clock.due(b.quietSince, 2*takeBackHeldUpAfter)
	}) == nil
}
