package proxy

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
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
	use *use

	// choosing is held while the session chooses its backend, which may mean a long wait.
	choosing lock
	// refused, guarded by choosing, is set once the session can get no other backend.
	refused error
	// configuring is the last backend that was sent the session's Configure.
	configuring atomic.Pointer[backend]

	mu      sync.Mutex
	current *assignment // nil until Configure
	// former are the backends that the session has moved from, and that hold a port or a lock for it.
	former []*assignment
	calls  int
	// lastCall is when the last call began, and quietSince when it ended.
	lastCall, quietSince time.Time
	closed               bool
}

func newConfiguredRoute(u *use) *configuredRoute {
	return &configuredRoute{use: u, choosing: newLock()}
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
	config, width := r.use.configurationOf(c), key.Portable
	if r.use.needsDirectory.Load() {
		width = key.Pinned
	}
	r.use.run.walks.add(r, config)
	to, failure := r.assign(c, config, width, nil)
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

// assign gets the session a backend. If an earlier backend of the run is in the way, it ends that one and tries again.
func (r *configuredRoute) assign(c *call, config *configuration, width key.Width, from *assignment) (*assignment, outcome) {
	to, failure := r.use.assign(c, config, width, from)
	refused, ok := errors.AsType[configureRefused](failure.err)
	if ok && (conflicts(refused.first) && r.releaseFormer() || r.use.run.walks.makeWay(r, refused.first, config)) {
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
	o := c.sendOn(at.lease, at.Mode)
	kind := c.method.Kind
	if kind == protocol.Read && o.reply != nil && o.doubt == "" && r.use.run.walks.makeWayForRead(r, c.firstError(o)) {
		o.free()
		o = c.sendOn(at.lease, at.Mode)
	}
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
	// The plain CLI would fail too. A new process would go on without the old one's locks and tunnels.
	if b := from.lease.Process(); from.Mode == sharing.Private && b.died() {
		return nil, outcome{err: exitedEarlier(b)}
	}
	// A provider's locks work only within one process, so a session never writes in two at once.
	if err := from.writes.Acquire(c.ctx, allWrites); err != nil {
		return nil, outcome{err: errInterrupted}
	}
	from.writes.Release(allWrites)

	to, failure := r.assign(c, from.config, width, from)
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
	r.calls, r.lastCall = r.calls+1, time.Now()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls, r.quietSince = r.calls-1, time.Now()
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
	if to != nil && closed {
		to.release()
	}
}

// leave gives up the backend that the session moves from, unless the run may still need what that holds.
func (r *configuredRoute) leave(from *assignment) {
	holds := from.lease.Process().Holds()
	r.mu.Lock()
	if holds = holds && !r.closed && !from.released.Load(); holds && !slices.Contains(r.former, from) {
		r.former = append(r.former, from)
	}
	r.mu.Unlock()
	if !holds {
		from.release()
	}
}

// releaseFormer reports whether there was a backend to release.
func (r *configuredRoute) releaseFormer() bool {
	r.mu.Lock()
	former := r.former
	r.former = nil
	r.mu.Unlock()
	for _, at := range former {
		at.release()
	}
	return len(former) > 0
}

// activity is what a session has been doing.
type activity struct {
	// at is nil if the session holds no backend.
	at                   *assignment
	busy                 bool
	lastCall, quietSince time.Time
}

func (r *configuredRoute) activity() activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := activity{at: r.current, busy: r.calls > 0, lastCall: r.lastCall, quietSince: r.quietSince}
	if found.at != nil && found.at.released.Load() {
		found.at = nil
	}
	return found
}

// end gives up the session's backends, as the CLI would at the end of its walk. It reports false if the
// session is at work. A call that comes later after all gets a new backend, unless the old one held something.
func (r *configuredRoute) end() bool {
	if !r.choosing.tryAcquire() {
		return false
	}
	defer r.choosing.release()
	now := r.activity()
	if now.at == nil || now.busy || now.at.lease.Kept() {
		return false
	}
	if now.at.lease.Process().Holds() {
		r.refused = endedEarly(r.use.provider)
	}
	now.at.release()
	r.releaseFormer()
	return true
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
	r.releaseFormer()
}
