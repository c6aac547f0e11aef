package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
)

// configuredRoute sends a session's Configure, and the calls after it, to the session's backend.
type configuredRoute struct {
	use *Use

	// choosing is held while the session chooses its backend, which may mean a long wait.
	choosing *semaphore.Weighted
	// refused, guarded by choosing, is set once the session can get no other backend.
	refused error
	// limiters are set, under choosing, by the first Configure. They stay when the session moves.
	limiters limiters
	// waiting counts the calls that wait for them, and stopped is set by the CLI's Stop.
	waiting atomic.Int32
	stopped atomic.Bool
	// configuring is the last backend that was sent the session's Configure.
	configuring atomic.Pointer[backend.Backend]

	mu      sync.Mutex
	current *assignment // nil until Configure
	// former are the backends that the session has moved from, and that hold a port or a lock for it.
	former []*assignment
	calls  int
	// lastCall is when the last call began, and quietSince when it ended.
	lastCall, quietSince time.Time
	closed               bool
	// leaveKey gives up the limiter that the session has in common with other runs.
	leaveKey func()
}

func newConfiguredRoute(u *Use) *configuredRoute {
	return &configuredRoute{use: u, choosing: semaphore.NewWeighted(1), leaveKey: func() {}}
}

// configure answers with what the session's backend said to its one Configure.
func (r *configuredRoute) configure(c *call) outcome {
	defer r.countCall()()
	if err := r.choosing.Acquire(c.ctx, 1); err != nil {
		return outcome{err: context.Cause(c.ctx)}
	}
	defer r.choosing.Release(1)
	if old := r.assignment(); old != nil {
		old.release()
		r.setAssignment(nil)
	}
	config, width := r.use.configurationOf(c), key.Portable
	if r.use.needsDirectory.Load() {
		width = key.Pinned
	}
	r.use.run.walks.add(r, config)
	to, failure := r.assign(c, config, width, nil)
	if refused, ok := errors.AsType[backend.Refused](failure.err); ok {
		return outcome{reply: refused.Reply, retry: failure.retry}
	} else if to == nil {
		return failure
	}
	defer to.lease.End()
	if to.Mode == sharing.Shared && to.lease.Process().Process.WroteFile() {
		to.release()
		return outcome{retry: sharing.WroteFile}
	}
	r.setAssignment(to)
	return outcome{reply: to.lease.Process().ConfigureReply()}
}

// assign gets the session a backend. If an earlier backend of the run is in the way, it ends that one and tries again.
func (r *configuredRoute) assign(c *call, config *configuration, width key.Width, from *assignment) (*assignment, outcome) {
	to, failure := r.use.assign(c, config, width, from)
	refused, ok := errors.AsType[backend.Refused](failure.err)
	if ok && (conflicts(refused.First) && r.releaseFormer() || r.use.run.walks.makeWay(r, refused.First, config)) {
		if to, _ = r.use.assign(c, config, width, from); to != nil {
			return to, outcome{}
		}
	}
	return to, failure
}

// send makes a call on the session's backend. The session moves first if that one does not suit.
func (r *configuredRoute) send(c *call) outcome {
	defer r.countCall()()
	at, failure := r.beginCall(c)
	if at == nil {
		return failure
	}
	defer at.lease.End()
	kind := c.method.Kind
	o := r.sendWithinLimits(c, at)
	if kind == protocol.Read && o.reply != nil && o.retry == "" && r.use.run.walks.makeWayForRead(r, c.firstError(o)) {
		o = r.sendWithinLimits(c, at)
	}
	openedNothing := o.from == nil || o.lostBackend() || status.Code(o.err) == codes.Unimplemented || kind == protocol.OpenEphemeral && o.err == nil && c.failed(o)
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
	if err := r.choosing.Acquire(c.ctx, 1); err != nil {
		return nil, outcome{err: context.Cause(c.ctx)}
	}
	defer r.choosing.Release(1)
	if at = r.assignment(); at == nil {
		return nil, outcome{err: notConfigured(c.method)}
	}
	width, suits := at.in.Width, true
	if at.Mode == sharing.Shared {
		need := at.needOf(c)
		if width == key.Portable && (need.directory || c.namesPath(at.in) || c.method.Kind.Writes() && at.lease.Process().Process.WroteFile()) {
			width = key.Pinned
		}
		suits = width == at.in.Width && !need.private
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
	// The plain CLI would fail too. A new process would go on without the old one's locks and tunnels.
	if err := from.lease.Process().Died(); from.Mode == sharing.Private && err != nil {
		return nil, outcome{err: err}
	}
	// A provider's locks work only within one process, so a session never writes in two at once.
	if err := from.writes.Acquire(c.ctx, allWrites); err != nil {
		return nil, outcome{err: errInterrupted}
	}
	from.writes.Release(allWrites)

	to, failure := r.assign(c, from.config, width, from)
	if refused, ok := errors.AsType[backend.Refused](failure.err); ok && failure.retry == "" {
		r.refused = replayFailed(refused.First)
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
	if o.err != nil && c.stream.Abandoned() {
		// A CLI may also cancel one stream and go on, so the backend is killed only once the session is closed.
		at.abandoned.Store(true)
		at.lease.Retire()
		if r.isClosed() {
			at.killIfAbandoned()
		}
	}
	pr := r.use.provider
	r.use.run.services.Wrote(pr, at.config.group)
	// The write cannot be repeated, so the error is added to its reply, which keeps the new state.
	if o.err == nil && o.reply != nil && at.lease.Process().Process.WroteFile() {
		o.reply = o.reply.With(slices.Concat(o.reply.Message, c.method.Failure(fileMisplaced(pr, c.typeName))))
	}
	return o
}
