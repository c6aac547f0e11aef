package proxy

import (
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
)

// configuredRoute sends a session's Configure, and the calls after it, to the session's backend.
type configuredRoute struct {
	use       *use
	connected time.Time

	// choosing is held while the session chooses its backend, which may mean a long wait.
	choosing lock
	// refused, guarded by choosing, is set once a new backend has refused the replayed Configure.
	refused error

	mu       sync.Mutex
	current  *assignment // nil until Configure
	calls    int
	lastCall time.Time // when the last call ended
	closed   bool
}

func newConfiguredRoute(u *use) *configuredRoute {
	return &configuredRoute{use: u, connected: time.Now(), choosing: newLock()}
}

// configure answers with what the session's backend said to its one Configure.
func (r *configuredRoute) configure(c *call) outcome {
	defer r.countCall()()
	if err := r.choosing.acquire(c.ctx); err != nil {
		return outcome{err: err}
	}
	defer r.choosing.release()
	if old := r.assignment(); old != nil {
		old.release()
		r.setAssignment(nil)
	}
	to, failure := r.use.assign(c, r.use.configurationOf(c), key.Portable, nil)
	if refused, ok := errors.AsType[configureRefused](failure.err); ok {
		return outcome{reply: refused.reply.Copy(), doubt: failure.doubt}
	} else if to == nil {
		return failure
	}
	defer to.lease.End()
	if to.Mode == sharing.Shared && to.lease.Process().WroteFile() {
		to.release()
		return outcome{doubt: sharing.WroteFile}
	}
	r.setAssignment(to)
	return outcome{reply: to.lease.Process().configured.Load().Copy()}
}

// send makes a call on the session's backend. The session moves first if that one does not suit.
func (r *configuredRoute) send(c *call) outcome {
	defer r.countCall()()
	at, failure := r.beginCall(c)
	if at == nil {
		return failure
	}
	defer at.lease.End()
	o := c.sendOn(at.lease, at.Mode)
	kind := c.method.Kind
	openedNothing := o.lostBackend() || status.Code(o.err) == codes.Unimplemented || kind == protocol.OpenEphemeral && o.err == nil && c.failed(o)
	if kind.OpensState() && openedNothing || kind == protocol.CloseEphemeral && o.err == nil {
		at.lease.Drop()
	}
	if kind.Writes() {
		return r.afterWrite(c, at, o)
	}
	return o
}

// beginCall returns an assignment that suits the call, with the call begun on its lease.
func (r *configuredRoute) beginCall(c *call) (at *assignment, failure outcome) {
	if err := r.choosing.acquire(c.ctx); err != nil {
		return nil, outcome{err: err}
	}
	defer r.choosing.release()
	if at = r.assignment(); at == nil {
		return nil, outcome{err: notConfigured(c.method)}
	}
	width, suits := at.in.Width, true
	if at.Mode == sharing.Shared {
		if width == key.Portable && (c.needsDirectory(at.in) || c.method.Kind.Writes() && at.lease.Process().WroteFile()) {
			width = key.Pinned
		}
		suits = width == at.in.Width && r.use.decide(c, at.in, false).Mode == sharing.Shared
	}
	if !suits || !at.lease.Begin() {
		if at, failure = r.move(c, at, width); at == nil {
			return nil, failure
		}
	}
	// These come before the lock is released, or another call could move the session first.
	if c.method.Kind.OpensState() {
		at.lease.Keep()
	}
	if c.method.Kind.Writes() {
		at.writes.TryAcquire(1) // it succeeds: only a move takes more than one
	}
	return at, outcome{}
}

// move replays the session's Configure on another backend.
func (r *configuredRoute) move(c *call, from *assignment, width key.Width) (*assignment, outcome) {
	if r.refused != nil {
		return nil, outcome{err: r.refused}
	}
	if from.lease.Kept() {
		return nil, outcome{err: stateLost(r.use.provider)}
	}
	// A provider's locks work only within one process, so a session never writes in two at once.
	if err := from.writes.Acquire(c.ctx, allWrites); err != nil {
		return nil, outcome{err: errInterrupted}
	}
	from.writes.Release(allWrites)

	to, failure := r.use.assign(c, from.config, width, from)
	if refused, ok := errors.AsType[configureRefused](failure.err); ok && failure.doubt == "" {
		r.refused = replayFailed(refused.first)
		failure.err = r.refused
	}
	if to != nil {
		r.setAssignment(to)
	}
	return to, failure
}

// afterWrite runs before the CLI hears of the write, so that whatever the CLI starts next sees it.
func (r *configuredRoute) afterWrite(c *call, at *assignment, o outcome) outcome {
	defer at.writes.Release(1)
	if o.err != nil && c.stream.Context().Err() != nil {
		// A CLI may also cancel one stream and go on, so the backend is killed only once the session is closed.
		at.abandoned.Store(true)
		at.lease.Retire()
		if r.isClosed() {
			at.killIfAbandoned()
		}
	}
	pr := r.use.provider
	pr.proxy.own.noteWrite(write{pr.source, at.config.group})
	if !pr.profile.CachesNoReads && pr.proxy.config.Share != ShareAll {
		pr.proxy.pool.Retire(at.config.group)
	}
	// The write cannot be repeated, so the error is added to its reply, which keeps the new state.
	if o.err == nil && o.reply != nil && at.lease.Process().WroteFile() {
		amended := append(o.reply.Bytes(), c.method.Failure(fileMisplaced(pr, c.typeName))...)
		o.reply.Free()
		o.reply.Frame = *forward.NewFrame(amended)
	}
	return o
}

func (r *configuredRoute) countCall() (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls--
		r.lastCall = time.Now()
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
	switch {
	case to == nil:
	case closed:
		to.release()
	default:
		r.use.noteConfigured(r)
	}
}

func (r *configuredRoute) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *configuredRoute) close() {
	r.mu.Lock()
	r.closed = true
	last := r.current
	r.mu.Unlock()
	if last != nil {
		last.killIfAbandoned()
		last.release()
	}
}
