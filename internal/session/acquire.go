package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/pool"
)

// pinnedIdleTimeout is short because a pinned backend stands in a workspace, whose volume
// cannot be unmounted until it has ended.
const pinnedIdleTimeout = 30 * time.Second

// acquisition is one request to the pool. The pool calls its start and configure
// methods if it has no backend that suits. Neither changes anything in the pool.
type acquisition struct {
	use  *Use
	call *call
	// in is what a new backend is started in.
	in *key.Context
	sharing.Decision
	// config is nil for a blank backend.
	config   *configuration
	limiters limiters
	// retires reports whether a used backend has side effects, and sees that it is not lent again.
	retires func(*lease) bool

	span      trace.Span
	began     time.Time
	timedWait sync.Once
	// started is the backend that start made. Any other that configure gets is a used blank one.
	started atomic.Pointer[backend.Backend]
	// unfit is why configure's backend must not serve the session, if there is a reason.
	unfit atomic.Pointer[sharing.Reason]
}

// acquire waits for a backend. If it returns no lease, the outcome says why.
func (a *acquisition) acquire(request pool.Request[*backend.Backend]) (*lease, outcome) {
	u := a.use
	a.span, a.began = u.startSpan(a.call.span, "wait"), time.Now()
	request.Owner, request.Program, request.MaxAge, request.Start = u.run.owner, u.program(), a.in.MaxAge(), a.start
	if a.in.Width == key.Pinned && a.Mode == sharing.Shared {
		request.IdleTimeout = pinnedIdleTimeout
	}
	if a.config != nil {
		request.Prepare = a.configure
	}
	on, err := u.run.Acquire(a.call.ctx, request)
	a.endWait()
	a.span.SetAttributes(spans.BackendKey.String(request.Key))
	if err == nil {
		a.span.SetAttributes(spans.BackendPid.Int(on.Process().Pid()), spans.Reused.Bool(on.Reused()))
	}
	spans.End(a.span, err)

	failure := outcome{err: err}
	switch {
	case a.Mode == sharing.Private:
	case failure.lostBackend():
		failure.retry = sharing.BackendLost
	case a.unfit.Load() != nil:
		failure.retry = *a.unfit.Load()
	case err != nil || !on.Reused():
	case a.retires(on):
		failure.retry = sharing.SideEffects
	}
	if err == nil && failure.retry != "" {
		on.End()
		on.Release()
		on = nil
	}
	return on, failure
}

// endWait records the time in the queue, which does not include a start.
func (a *acquisition) endWait() {
	a.timedWait.Do(func() { a.use.run.services.Queued(time.Since(a.began)) })
}

// awaitTeardowns keeps a new process from meeting the ports, locks and logins of one that is still ending.
func (a *acquisition) awaitTeardowns(ctx context.Context) error {
	a.endWait()
	return a.use.run.services.Pool.AwaitEnding(ctx, a.use.program())
}

func (a *acquisition) start(ctx context.Context) (_ *backend.Backend, err error) {
	u := a.use
	defer u.run.services.Recover(&err)
	if err := a.awaitTeardowns(ctx); err != nil {
		return nil, err
	}
	b, err := u.run.services.Starter.Start(ctx, backend.Spec{
		Provider: u.provider, Build: u.build, In: a.in, Mode: a.Mode, Log: u.run.Log, Env: u.run.Caller.Env, Span: a.span, Book: u.book,
	})
	a.started.Store(b)
	return b, err
}

// configure reports whether other sessions may have the backend too.
func (a *acquisition) configure(ctx context.Context, b *backend.Backend) (shareable bool, err error) {
	u := a.use
	defer u.run.services.Recover(&err)
	if err := a.awaitTeardowns(ctx); err != nil {
		return false, err
	}
	// The last validations on a used blank backend may not have been followed by an inspection.
	if a.Mode == sharing.Shared && b != a.started.Load() && b.HasSideEffects() {
		a.unfit.Store(new(sharing.SideEffects))
		return false, nil
	}
	done, err := a.limiters.await(ctx, a.call, a.config.method)
	if err != nil {
		return false, err
	}
	defer done()
	a.call.session.configured.configuring.Store(b)
	defer u.run.services.Watcher.Configuring(u.provider.Source, a.in)()
	span := u.startSpan(a.span, "configure", trace.WithAttributes(spans.BackendPid.Int(b.Pid())))
	err = b.Configure(ctx, a.Decision, a.config.request, a.call.stream.Metadata, u.book)
	spans.End(span, err)
	if a.Mode == sharing.Private {
		return false, err
	}
	if a.in.RewrittenInPlace() { // the provider may have read the file empty, which means another identity
		a.unfit.Store(new(sharing.FilesRewritten))
		return false, err
	}
	return true, err
}
