package proxy

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
)

// session is one connection: one provider alias in one graph walk. It only chooses
// the route for each call.
type session struct {
	// dialled is the address that the CLI connected to.
	dialled *provider
	span    trace.Span
	// run is nil if the caller could not be identified.
	run *run
	// refusal, if set, is the answer to every call, and the fields below are nil.
	refusal    error
	use        *use
	blank      *blankRoute
	configured *configuredRoute
}

func openSession(dialled *provider, who caller.Peer) *session {
	s := &session{dialled: dialled, span: trace.SpanFromContext(context.Background())}
	if s.refusal = s.open(who); s.refusal != nil {
		reason := s.refusal.Error()
		if s.run != nil {
			reason = s.run.caller.Env.Conceal(reason)
		}
		dialled.proxy.log.Warn("refused a connection", "provider", dialled.source, "pid", who.Pid, "reason", reason)
	}
	return s
}

func (s *session) open(who caller.Peer) (err error) {
	if s.run, err = s.dialled.proxy.joinRun(who); err != nil {
		return err
	}
	s.span = s.dialled.startSpan(s.run.span, "session "+string(s.dialled.source))
	if s.use, err = s.run.useOf(s.dialled); err != nil {
		return err
	}
	s.use.tally.asked(startWork) // the plain CLI starts a process for each session
	if s.blank, err = newBlankRoute(s.use); err == nil {
		s.configured = newConfiguredRoute(s.use)
	}
	return err
}

// close does not wait for calls in flight: each holds its own backend until it ends.
func (s *session) close() {
	if s.configured != nil {
		s.blank.inspector.close()
		s.configured.close()
	}
	if s.run != nil {
		s.span.End()
		s.run.leave()
	}
}

// route answers a call.
func (s *session) route(c *call) (err error) {
	defer s.dialled.proxy.recoverFromPanic(&err)
	kind := c.method.Kind
	switch {
	case s.refusal != nil:
		return s.refusal
	case s.use.provider.protocol.Method(c.method.Path) == nil:
		return wrongProtocol(s.dialled)
	case kind == protocol.Stop:
		s.run.stop(c, s.configured.currentLease())
		return c.stream.SendMsg(forward.NewFrame(nil))
	}

	c.ctx, c.cancel = context.WithCancelCause(forward.Outgoing(c.stream.Context(), c.stream.Context()))
	defer c.cancel(nil)
	defer s.run.track(c)()
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	if step, counts := workOfCall[kind]; counts {
		s.use.tally.asked(step)
	}
	s.run.walks.see(c, s.configured)
	switch {
	case kind == protocol.Schema || kind == protocol.IdentitySchemas:
		return c.deliver(s.use.schemas.serve(c, s.blank))
	case kind == protocol.Configure:
		return c.deliver(c.sendWithRetry(s.configured.configure))
	case s.configured.currentLease() != nil:
		return c.deliver(c.sendWithRetry(s.configured.send))
	case kind.NeedsConfigure():
		return notConfigured(c.method)
	default:
		return c.deliver(c.sendWithRetry(s.blank.send))
	}
}
