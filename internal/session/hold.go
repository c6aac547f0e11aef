package session

import (
	"slices"
	"time"
)

// This file keeps track of the backends that a configured route holds, and gives them up.

func (r *configuredRoute) countCall() (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls, r.lastCall = r.calls+1, time.Now()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls, r.quietSince = r.calls-1, time.Now()
	}
}

func (r *configuredRoute) assignment() *assignment {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// currentLease returns nil until the session is configured.
func (r *configuredRoute) currentLease() *lease {
	if at := r.assignment(); at != nil {
		return at.lease
	}
	return nil
}

// setAssignment releases an assignment at once if the session was closed while it was being made.
func (r *configuredRoute) setAssignment(to *assignment) {
	r.mu.Lock()
	r.current = to
	closed := r.closed
	r.mu.Unlock()
	if to != nil && closed {
		to.release()
	}
}

// leave gives up the backend that the session moves from, unless the run may still need what that holds.
func (r *configuredRoute) leave(from *assignment) {
	holds := from.lease.Process().Holds()
	r.mu.Lock()
	if holds = holds && !r.closed && !from.released.Load(); holds && !slices.Contains(r.former, from) {
		r.former = append(r.former, from)
	}
	r.mu.Unlock()
	if !holds {
		from.release()
	}
}

// releaseFormer reports whether there was a backend to release.
func (r *configuredRoute) releaseFormer() bool {
	r.mu.Lock()
	former := r.former
	r.former = nil
	r.mu.Unlock()
	for _, at := range former {
		at.release()
	}
	return len(former) > 0
}

// activity is what a session has been doing.
type activity struct {
	// at is nil if the session holds no backend.
	at                   *assignment
	busy, onlyWaits      bool
	lastCall, quietSince time.Time
}

func (r *configuredRoute) activity() activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := activity{at: r.current, busy: r.calls > 0, onlyWaits: r.calls > 0 && r.calls == int(r.waiting.Load()), lastCall: r.lastCall, quietSince: r.quietSince}
	if found.at != nil && found.at.released.Load() {
		found.at = nil
	}
	return found
}

// end gives up the session's backends, as the CLI would at the end of its walk. It reports false if the
// session is at work. A call that comes later after all gets a new backend, unless the old one held something.
func (r *configuredRoute) end() bool {
	if !r.choosing.TryAcquire(1) {
		return false
	}
	defer r.choosing.Release(1)
	now := r.activity()
	if now.at == nil || now.busy || now.at.lease.Kept() {
		return false
	}
	if now.at.lease.Process().Holds() {
		r.refused = endedEarly(r.use.provider)
	}
	now.at.release()
	r.releaseFormer()
	return true
}

func (r *configuredRoute) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *configuredRoute) close() {
	r.mu.Lock()
	r.closed = true
	last, leave := r.current, r.leaveKey
	r.mu.Unlock()
	if last != nil {
		last.killIfAbandoned()
		last.release()
	}
	r.releaseFormer()
	leave()
}
