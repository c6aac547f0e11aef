package proxy

import (
	"context"
	"errors"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/values"
	"github.com/tfpool/tfpool/pool"
)

// configuration is a session's Configure call, kept so that it can be replayed.
type configuration struct {
	method  *protocol.Method
	request []byte
	strings []values.String
	// opaque is set if the request could not be read, so files that it names are not known.
	opaque bool
	// group holds every backend that a write under this configuration makes stale.
	group string
}

// seat is a configured session's place on a backend. It does not change: a move makes a new one.
type seat struct {
	placement
	config *configuration
	in     *key.Context
	lease  *lease
}

// configureFailed carries a provider's own refusal of its configuration.
type configureFailed struct {
	reply *forward.Reply
	first *protocol.Diagnostic
}

func (configureFailed) Error() string { return "the provider refused its configuration" }

// configure seats the session, and answers with what its backend once said.
func (s *session) configure(c *call) error {
	if err := s.turn.take(c.ctx); err != nil {
		return err
	}
	defer s.turn.yield()
	if old := s.currentSeat(); old != nil {
		old.lease.Release()
		s.sit(nil)
	}

	request := c.request.Bytes()
	strings, complete := c.strings()
	config := &configuration{
		method: c.method, request: request, strings: strings, opaque: !complete,
		// Not the whole request: its capabilities differ between a run's plan and apply.
		group: s.proxy.hasher.Within(string(s.source)).Of(c.method.Config(request)),
	}
	first, err := s.takeSeat(c, s.planSeat(config, s.firstPlacement()))
	if refused, ok := errors.AsType[configureFailed](err); ok {
		return refused.reply.Send(c.stream, nil)
	} else if err != nil {
		return err
	}
	defer first.lease.End()
	s.sit(first)
	return first.lease.Process().configured.Load().Send(c.stream, nil)
}

// planSeat reads the caller's identity afresh, and narrows want as that demands.
func (s *session) planSeat(config *configuration, want placement) *seat {
	if config.opaque {
		want = placement{key.Pinned, private}
	}
	in := key.NewReader(s.run.caller, &s.profile).Read(want.width, config.strings)
	if want.width = in.Width; in.Opaque {
		want.tenancy = private
	}
	return &seat{placement: want, config: config, in: in}
}

// takeSeat gives a planned seat its lease, with one call begun.
func (s *session) takeSeat(c *call, planned *seat) (_ *seat, err error) {
	in, config := planned.in, planned.config
	request := pool.Request[*backend]{
		Key:       s.hasherFor(planned.tenancy).Configured(in, config.request),
		Owner:     s.run.owner,
		Exclusive: planned.tenancy != shared,
		Start:     s.starter(in),
		Adopts:    s.blankKey(in),
		Group:     config.group,
		MaxAge:    s.profile.MaxAge,
		Prepare: func(ctx context.Context, b *backend) (bool, error) {
			err := b.configure(forward.Outgoing(ctx, c.stream.Context()), config)
			return !in.Touched(), err
		},
	}
	if planned.tenancy == private {
		request.Group = s.id
	}
	if in.Helper { // no key shows when the helper's answer changes
		request.MaxAge = min(request.MaxAge, profile.DefaultMaxAge)
	}
	planned.lease, err = s.proxy.pool.Acquire(c.ctx, request)
	return planned, err
}

// configure is the one Configure call of the backend's life.
func (b *backend) configure(ctx context.Context, config *configuration) error {
	if err := b.prime(ctx); err != nil {
		return b.explain(ctx, err)
	}
	reply, err := forward.Unary(ctx, b.Conn, config.method.Path, forward.NewFrame(config.request))
	defer reply.Free()
	if err != nil {
		return b.explain(ctx, err)
	}
	saved := &forward.Reply{Frame: *forward.NewFrame(reply.Bytes()), Header: reply.Header, Trailer: reply.Trailer}
	if first := config.method.FirstError(saved.Bytes()); first != nil {
		return configureFailed{reply: saved, first: first}
	}
	b.configured.Store(saved)
	return nil
}

// beginCall returns a seat that suits the call, with the call begun on its
// lease. The session moves if its backend does not suit, or is gone.
func (s *session) beginCall(c *call) (*seat, error) {
	if err := s.turn.take(c.ctx); err != nil {
		return nil, err
	}
	defer s.turn.yield()
	at := s.currentSeat()
	if at == nil {
		return nil, notConfigured(c.method)
	}
	want := at.narrowed(s.placementFor(c, at))
	kept := at.lease.Kept()
	if (want == at.placement || kept) && at.lease.Begin() {
		return at, nil
	}
	if kept {
		return nil, stateLost(s.provider)
	}
	return s.move(c, at, want)
}

func (s *session) move(c *call, from *seat, want placement) (*seat, error) {
	planned := s.planSeat(from.config, want)
	if name := from.in.Changed(); name != "" {
		return nil, identityChanged(name)
	}
	from.lease.Release()
	to, err := s.takeSeat(c, planned)
	if refused, ok := errors.AsType[configureFailed](err); ok {
		return nil, replayFailed(refused.first)
	} else if err != nil {
		return nil, err
	}
	// A new backend has read the files only now.
	if name := from.in.Changed(); name != "" {
		to.lease.End()
		to.lease.Release()
		return nil, identityChanged(name)
	}
	s.sit(to)
	return to, nil
}
