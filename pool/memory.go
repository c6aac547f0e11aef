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

// gauge follows a backend's memory until it is told to end.
func (p *Pool[P]) gauge(ctx context.Context, b *backend[P], process P) {
	for {
		memory, pause := process.Memory(), gaugeInUse
		p.change(func() {
			if b.memory = memory; !b.grown {
				b.program.peak = max(b.program.peak, memory)
			}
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

// noteGrown lets the peak sink slowly, so that one small backend does not hide the large ones.
func (b *backend[P]) noteGrown() {
	if !b.grown {
		b.grown, b.program.peak = true, max(b.memory, b.program.peak-b.program.peak/8)
	}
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
			more = more.plus(max(b.memory, b.program.peak))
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
