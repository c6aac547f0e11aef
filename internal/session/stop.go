package session

import (
	"context"
	"slices"

	"github.com/tfpool/tfpool/internal/protocol"
)

// track makes a call known to Stop, until the returned function is called.
func (r *Run) track(c *call) (untrack func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[c] = struct{}{}
	if r.services.Interrupted.Load() && !c.cleansUp() {
		c.stream.Cancel(errStopped)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, c)
	}
}

// markSent marks a call as sent on a lease, or as queued again if that is nil. It fails if a Stop came first.
func (r *Run) markSent(c *call, on *lease) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	c.sentOn = on
	return nil
}

// cleansUp reports a call that an interrupted run still has to make.
func (c *call) cleansUp() bool {
	return c.method.Kind == protocol.CloseEphemeral || c.method.Kind == protocol.StateStore
}

// interrupt fails the run's queued calls, and returns a session's others by lease.
func (r *Run) interrupt(s *Session) map[*lease][]*call {
	r.mu.Lock()
	defer r.mu.Unlock()
	sent := map[*lease][]*call{}
	for c := range r.calls {
		switch {
		case c.cleansUp():
		case c.sentOn == nil:
			c.stream.Cancel(errInterrupted)
		case c.session == s:
			sent[c.sentOn] = append(sent[c.sentOn], c)
		}
	}
	return sent
}

// stop handles the CLI's Stop without waiting. Stop interrupts every call in a
// process, so only a backend that no other run holds may see it.
func (r *Run) stop(stop *call, sessionsOwn *lease) {
	sent := r.interrupt(stop.session)
	if sessionsOwn != nil && sent[sessionsOwn] == nil {
		sent[sessionsOwn] = nil
	}
	for on, calls := range sent {
		if !on.RetireIfAlone() {
			for _, c := range calls {
				if !c.method.Kind.Writes() { // a cancelled write would lose its reply, and orphan what it made
					c.stream.Cancel(errInterrupted)
				}
			}
			continue
		}
		r.sendStop(on, stop.request)
	}
}

// sendStop tells a backend to stop, without waiting.
func (r *Run) sendStop(on *lease, request []byte) {
	r.services.Spawn(func(life context.Context) { on.Process().Stop(life, request) })
}

// Interrupt fails all of the run's calls but for the writes in flight, and tells the backends of those to stop.
// It reports whether there were any.
func (r *Run) Interrupt() (wasWriting bool) {
	leases := r.cancelAllButWrites()
	for _, on := range leases {
		on.Retire()
		r.sendStop(on, nil)
	}
	return len(leases) > 0
}

// cancelAllButWrites returns the leases on which the run has a write in flight.
func (r *Run) cancelAllButWrites() (writing []*lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.calls {
		switch {
		case c.cleansUp():
		case c.sentOn == nil || !c.method.Kind.Writes():
			c.stream.Cancel(errStopped)
		case !slices.Contains(writing, c.sentOn):
			writing = append(writing, c.sentOn)
		}
	}
	return writing
}

// HasCalls reports whether any call is in flight or queued.
func (r *Run) HasCalls() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls) > 0
}
