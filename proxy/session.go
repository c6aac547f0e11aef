package proxy

import (
	"context"
	"crypto/rand"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/pool"
)

type lease = pool.Lease[*backend]

// session is one connection: one provider alias in one graph walk.
type session struct {
	*provider
	// refusal, if set, is the answer to every call, and nothing below may be set.
	refusal error
	// id is the pool's group, and the keys' scope, of backends that are this session's alone.
	id     string
	span   trace.Span
	run    *run
	use    *use
	build  *binary.Build
	hasher key.Hasher
	// files serves the calls before Configure. Configure takes a fresh look.
	files *key.Reader
	// turn is held while the session picks its backend, which may mean a long wait.
	turn turn

	mu     sync.Mutex
	seat   *seat // nil until Configure
	closed bool
}

func (pr *provider) openSession(who caller.Peer) *session {
	s := &session{provider: pr, id: rand.Text(), turn: newTurn(), span: trace.SpanFromContext(context.Background())}
	if s.run, s.refusal = pr.proxy.joinRun(who); s.refusal == nil {
		s.span = pr.startSpan(s.run.span, "session "+string(pr.source))
		s.use = s.run.useOf(pr)
		s.refusal = s.use.refusal
	}
	var from *caller.Caller
	if s.refusal == nil {
		from, s.refusal = s.located()
	}
	if s.refusal != nil {
		reason := s.refusal.Error()
		if s.run != nil {
			reason = s.run.caller.Env.Conceal(reason)
		}
		pr.proxy.log.Warn("refused a connection", "provider", pr.source, "pid", who.Pid, "reason", reason)
		return s
	}
	s.provider, s.build = s.use.provider, s.use.build
	s.hasher = pr.proxy.hasher.Within(string(pr.source), s.build.Digest)
	s.files = key.NewReader(from, &s.profile)
	return s
}

// located returns the caller under the name that its directory has now.
func (s *session) located() (*caller.Caller, error) {
	from, err := s.run.caller.Located()
	if err != nil {
		return nil, refusalOf(err)
	}
	return from, nil
}

// close does not wait for calls in flight: each holds its own backend until it ends.
func (s *session) close() {
	if s.run == nil {
		return
	}
	s.mu.Lock()
	s.closed = true
	last := s.seat
	s.mu.Unlock()
	if last != nil {
		if last.in.Drifted() { // a provider may read its files at first use
			last.lease.Retire()
		}
		last.lease.Release()
	}
	s.proxy.pool.Retire(s.id)
	s.span.End()
	s.proxy.leaveRun(s.run)
}

func (s *session) currentSeat() *seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seat
}

// sit makes next the session's seat. One taken after close is given up again.
func (s *session) sit(next *seat) {
	s.mu.Lock()
	s.seat = next
	closed := s.closed
	s.mu.Unlock()
	if closed && next != nil {
		next.lease.Release()
		s.proxy.pool.Retire(s.id)
	}
}

// program names the session's provider package to the pool.
func (s *session) program() string { return string(s.source) + " " + s.build.Digest }
