package proxy

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/protocol"
)

// serveConfigured sends a call to the session's own backend. A write is sent exactly once.
func (s *session) serveConfigured(c *call) error {
	at, err := s.beginCall(c)
	if err != nil {
		return err
	}
	o := s.sendFrom(c, at)
	if at.mayBeBystander() && c.retry(o.err) {
		o.free()
		return s.serveConfigured(c)
	}
	return c.deliver(o)
}

// mayBeBystander reports whether the loss of the backend may be no doing of this session's run.
func (at *seat) mayBeBystander() bool {
	return at.tenancy == shared || at.lease.Reused() && !at.answered.Load()
}

func (s *session) sendFrom(c *call, at *seat) outcome {
	defer at.lease.End()
	kind := c.method.Kind
	o := c.send(at.lease)
	if o.err == nil {
		at.answered.Store(true)
	}
	_, lost := errors.AsType[fault](o.err)
	refused := status.Code(o.err) == codes.Unimplemented
	switch {
	case c.opensState() && (refused || lost), kind == protocol.OpenEphemeral && o.err == nil && c.failed(o):
		at.lease.Drop()
	case kind == protocol.CloseEphemeral && o.err == nil:
		at.lease.Drop()
	case kind.Writes():
		s.afterWrite(c, at, o)
	}
	return o
}

func (c *call) opensState() bool {
	kind := c.method.Kind
	return kind == protocol.OpenEphemeral || kind == protocol.StateStore || kind == protocol.Unknown
}

// afterWrite runs before the CLI hears of the write, so that whatever it starts next sees it.
func (s *session) afterWrite(c *call, at *seat, o outcome) {
	if o.err != nil && c.stream.Context().Err() != nil {
		// The CLI is gone, and with it the state lock. A cancelled call does not
		// stop a provider's work: only ending it does, as the CLI would have.
		if at.lease.RetireIfAlone() {
			at.lease.Process().Kill()
		}
		at.lease.Retire()
	}
	if !s.profile.CachesNoReads && s.proxy.config.Share != ShareAll {
		s.proxy.pool.Retire(at.config.group)
	}
}
