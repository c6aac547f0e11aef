package session

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/spans"
)

// Session is one connection: one provider alias in one graph walk. It only chooses
// the route for each call.
type Session struct {
	services *Services
	// dialled is the provider whose address the CLI connected to.
	dialled *backend.Provider
	span    trace.Span
	// refusal, if set, is the answer to every call, and the fields below are nil.
	refusal    error
	run        *Run
	use        *Use
	blank      *blankRoute
	configured *configuredRoute
}

// Open begins a session of a run's. Settle returns the run's use of the address, which may have another provider than dialled.
func (r *Run) Open(dialled *backend.Provider, settle func() (*Use, error)) *Session {
	span := spans.Start(r.services.Tracer, r.span, dialled.Source, "session "+string(dialled.Source))
	s := &Session{services: r.services, dialled: dialled, span: span}
	use, err := settle()
	if err == nil {
		use.book.Asked(ledger.Start) // the plain CLI starts a process for each session
		s.blank, err = newBlankRoute(use)
	}
	if s.refusal = err; err != nil {
		logRefusal(r.services, dialled, r.Pid, r.Caller.Env.Conceal(err.Error()))
		return s
	}
	s.run, s.use, s.configured = r, use, newConfiguredRoute(use)
	return s
}

// Refuse returns a session that fails every call, for a caller that has no run.
func Refuse(services *Services, dialled *backend.Provider, pid int, err error) *Session {
	logRefusal(services, dialled, pid, err.Error())
	return &Session{services: services, dialled: dialled, span: spans.None(), refusal: err}
}

func logRefusal(services *Services, dialled *backend.Provider, pid int, reason string) {
	services.Log.Warn("refused a connection", "provider", dialled.Source, "pid", pid, "reason", reason)
}

// Close does not wait for calls in flight: each holds its own backend until it ends.
func (s *Session) Close() {
	if s.refusal == nil {
		s.blank.inspector.Close()
		s.blank.files.Close()
		s.configured.close()
	}
	s.span.End()
}

// route answers a call.
func (s *Session) route(c *call) (err error) {
	defer s.services.Recover(&err)
	kind := c.method.Kind
	switch {
	case s.refusal != nil:
		return s.refusal
	case c.method.Protocol != s.use.provider.Protocol:
		return wrongProtocol(s.dialled)
	case kind == protocol.Stop:
		s.configured.stopped.Store(true)
		s.run.stop(c, s.configured.currentLease())
		return c.stream.SendLast(nil)
	}

	defer s.run.track(c)()
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	if step, counts := workOfCall[kind]; counts {
		s.use.book.Asked(step)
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

var workOfCall = map[protocol.Kind]ledger.Work{protocol.Schema: ledger.Schema, protocol.ValidateProvider: ledger.Validation, protocol.Configure: ledger.Configure}
