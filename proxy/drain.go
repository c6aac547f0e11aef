package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
)

// Drain refuses new runs, and waits until those under way have ended or ctx has.
func (p *Proxy) Drain(ctx context.Context) error {
	p.mu.Lock()
	if p.drained == nil {
		p.drained = make(chan struct{})
		p.noteEndLocked()
	}
	drained := p.drained
	p.mu.Unlock()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Proxy) activeLocked() bool { return len(p.runs)+len(p.admitted) > 0 }

// noteEndLocked follows the end of a run or of an admission.
func (p *Proxy) noteEndLocked() {
	p.lastActive = time.Now()
	if p.drained != nil && !p.activeLocked() {
		close(p.drained)
	}
}

// underWayLocked reports a process that was admitted, or that a run under way has launched.
func (p *Proxy) underWayLocked(r *run) bool {
	if r.assumed { // it may be the next graph walk of any of them
		return p.activeLocked()
	}
	for id := range p.admitted {
		if r.descendsFrom(id) {
			return true
		}
	}
	for id := range p.runs {
		if r.descendsFrom(id) {
			return true
		}
	}
	return false
}

func (r *run) descendsFrom(id caller.ID) bool {
	return r.id == id || slices.Contains(r.caller.Ancestors, id.Pid)
}
