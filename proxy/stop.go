package proxy

import (
	"context"
	"time"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
)

// stopTimeout keeps a frozen backend from holding a goroutine for ever.
const stopTimeout = 30 * time.Second

// track makes a call known to Stop, until the returned function is called.
func (r *run) track(c *call) (untrack func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[c] = struct{}{}
	if r.proxy.interrupted.Load() && !c.cleansUp() {
		c.cancel(errStopped)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, c)
	}
}

// markSent marks a call as sent on a lease, or as queued again if that is nil. It fails if a Stop came first.
func (r *run) markSent(c *call, on *lease) error {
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
func (r *run) interrupt(s *session) map[*lease][]*call {
	r.mu.Lock()
	defer r.mu.Unlock()
	sent := map[*lease][]*call{}
	for c := range r.calls {
		switch {
		case c.cleansUp():
		case c.sentOn == nil:
			c.cancel(errInterrupted)
		case c.session == s:
			sent[c.sentOn] = append(sent[c.sentOn], c)
		}
	}
	return sent
}

// stop handles the CLI's Stop without waiting. Stop interrupts every call in a
// process, so only a backend that no other run holds may see it.
func (r *run) stop(stop *call, sessionsOwn *lease) {
	sent := r.interrupt(stop.session)
	if sessionsOwn != nil && sent[sessionsOwn] == nil {
		sent[sessionsOwn] = nil
	}
	request := forward.NewFrame(stop.request.Bytes())
	for on, calls := range sent {
		if !on.RetireIfAlone() {
			for _, c := range calls {
				if !c.method.Kind.Writes() { // a cancelled write would lose its reply, and orphan what it made
					c.cancel(errInterrupted)
				}
			}
			continue
		}
		r.proxy.sendStop(on, request)
	}
}
