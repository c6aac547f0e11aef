package proxy

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/values"
	"github.com/tfpool/tfpool/pool"
)

const configureAttempts = 3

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

// seat is a configured session's place on a backend. A move makes a new one.
type seat struct {
	placement
	config *configuration
	in     *key.Context
	lease  *lease
	// answered is set once the backend has shown this session that it is sound.
	answered atomic.Bool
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
	first, err := s.seatFor(c, config, s.firstPlacement(), nil)
	if refused, ok := errors.AsType[configureFailed](err); ok {
		return refused.reply.Send(c.stream, nil)
	} else if err != nil {
		return err
	}
	defer first.lease.End()
	s.sit(first)
	return first.lease.Process().configured.Load().Send(c.stream, nil)
}

// seatFor returns a seat with one call begun. If the session moves, from is the seat that it leaves.
func (s *session) seatFor(c *call, config *configuration, want placement, from *seat) (*seat, error) {
	for attempt := 1; ; attempt++ {
		planned, err := s.planSeat(config, want)
		if err != nil {
			return nil, err
		}
		if from != nil {
			if name := cmp.Or(from.in.ChangedIn(planned.in), from.in.Changed()); name != "" {
				return nil, identityChanged(name)
			}
			from.lease.Release()
		}
		touched, err := s.takeSeat(c, planned, from != nil)
		// Nothing of this session's has been sent, so a lost process costs only a new start.
		if _, faulted := errors.AsType[fault](err); faulted && attempt == 1 {
			continue
		}
		// A file that was being rewritten may have been read empty, which means another identity.
		if !touched || attempt == configureAttempts {
			return planned, err
		}
		if err == nil {
			planned.leave()
		}
	}
}

func (at *seat) leave() {
	at.lease.End()
	at.lease.Release()
}

// planSeat reads the caller's identity afresh, and narrows want as that demands.
func (s *session) planSeat(config *configuration, want placement) (*seat, error) {
	from, err := s.located()
	if err != nil {
		return nil, err
	}
	files := key.NewReader(from, &s.profile)
	in := files.Read(want.width, config.strings)
	if config.opaque || in.Has(s.profile.PrivateSettings) {
		in, want.tenancy = files.Read(key.Pinned, config.strings), private
	}
	if want.width = in.Width; in.Opaque {
		want.tenancy = private
	}
	if in.Descriptor != "" {
		return nil, namesDescriptor(in.Descriptor)
	}
	return &seat{placement: want, config: config, in: in}, nil
}

// takeSeat gives a planned seat its lease, and reports whether an identity file
// was written while a backend was configured for it.
func (s *session) takeSeat(c *call, planned *seat, moving bool) (bool, error) {
	in, config := planned.in, planned.config
	var touched atomic.Bool
	wanted := s.hasherFor(planned.tenancy).Configured(in, config.request)
	request := pool.Request[*backend]{
		Key: wanted, Exclusive: planned.tenancy != shared, Adopts: s.blankKey(c, in), Group: config.group,
		Patient: moving, // a run that is under way is not failed for the pool's sake
		Prepare: func(ctx context.Context, b *backend) (bool, error) {
			parts := s.partsOf(planned)
			s.noteMiss(c, s.explainMiss(planned, wanted, parts))
			b.key.Store(&wanted)
			b.parts.Store(&parts)
			err := b.configure(forward.Outgoing(ctx, c.stream.Context()), config)
			touched.Store(in.Touched())
			return !touched.Load(), err
		},
	}
	if planned.tenancy == private {
		request.Group = s.id
	}
	var err error
	if planned.lease, err = s.acquire(c, in, request); err == nil && planned.lease.Reused() {
		s.noteHit()
	}
	return touched.Load() && !in.Opaque, err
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
	at, err := s.seatThatSuits(c)
	if err == nil && c.opensState() { // within the turn, or another call could move the session first
		at.lease.Keep()
	}
	return at, err
}

func (s *session) seatThatSuits(c *call) (*seat, error) {
	at := s.currentSeat()
	if at == nil {
		return nil, notConfigured(c.method)
	}
	want := at.narrowed(s.placementFor(c, at))
	kept := at.lease.Kept()
	if (want == at.placement || kept) && at.lease.Begin() {
		if want != at.placement { // it cannot move, so nobody may follow it here
			at.lease.Retire()
		}
		return at, nil
	}
	if kept {
		return nil, stateLost(s.provider)
	}
	return s.move(c, at, want)
}

func (s *session) move(c *call, from *seat, want placement) (*seat, error) {
	to, err := s.seatFor(c, from.config, want, from)
	if refused, ok := errors.AsType[configureFailed](err); ok {
		return nil, replayFailed(refused.first)
	} else if err != nil {
		return nil, err
	}
	// A new backend has read the files only now.
	if name := from.in.Changed(); name != "" {
		to.leave()
		return nil, identityChanged(name)
	}
	s.sit(to)
	return to, nil
}
