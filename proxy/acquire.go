package proxy

import (
	"context"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/pool"
)

type lease = pool.Lease[*backend]

// pinnedIdleTimeout is short because a pinned backend stands in a workspace, whose volume
// cannot be unmounted until it has ended.
const pinnedIdleTimeout = 30 * time.Second

// acquisition is one request to the pool. The pool calls its start and configure
// methods if it has no backend that suits. Neither changes anything in the pool.
type acquisition struct {
	use  *use
	call *call
	// in is what a new backend is started in.
	in   *key.Context
	mode sharing.Mode
	// config is nil for a blank backend.
	config *configuration
	// retires reports whether a used backend has side effects, and sees that it is not lent again.
	retires func(*lease) bool

	span      trace.Span
	began     time.Time
	timedWait sync.Once
	// started is the backend that start made. Any other that configure gets is a used blank one.
	started atomic.Pointer[backend]
	// unfit is why configure's backend must not serve the session, if there is a reason.
	unfit atomic.Pointer[sharing.Reason]
}

// acquire waits for a backend. If it returns no lease, the outcome says why.
func (a *acquisition) acquire(request pool.Request[*backend]) (*lease, outcome) {
	u := a.use
	a.span, a.began = u.provider.startSpan(a.call.span, "wait"), time.Now()
	request.Owner, request.Program, request.MaxAge, request.Start = u.run.owner, u.program(), a.in.MaxAge(), a.start
	if a.in.Width == key.Pinned && a.mode == sharing.Shared {
		request.IdleTimeout = pinnedIdleTimeout
	}
	if a.config != nil {
		request.Prepare = a.configure
	}
	on, err := u.run.proxy.awaitRoom(a.call.ctx, request, u.run.explainWait)
	a.endWait()
	a.span.SetAttributes(backendKeyKey.String(request.Key))
	if err == nil {
		a.span.SetAttributes(backendPidKey.Int(on.Process().Pid()), reusedKey.Bool(on.Reused()))
	}
	endSpan(a.span, err)

	failure := outcome{err: err}
	switch {
	case a.mode == sharing.Private:
	case failure.lostBackend():
		failure.doubt = sharing.BackendLost
	case a.unfit.Load() != nil:
		failure.doubt = *a.unfit.Load()
	case err != nil || !on.Reused():
	case a.retires(on):
		failure.doubt = sharing.SideEffects
	}
	if err == nil && failure.doubt != "" {
		on.End()
		on.Release()
		on = nil
	}
	return on, failure
}

// endWait records the time in the queue, which does not include a start.
func (a *acquisition) endWait() {
	a.timedWait.Do(func() { a.use.run.proxy.meters.waits.Record(context.Background(), time.Since(a.began).Seconds()) })
}

// awaitTeardowns keeps a new process from meeting the ports, locks and logins of one that is still ending.
func (a *acquisition) awaitTeardowns(ctx context.Context) error {
	a.endWait()
	return a.use.run.proxy.pool.AwaitEnding(ctx, a.use.program())
}

func (a *acquisition) start(ctx context.Context) (_ *backend, err error) {
	r, pr := a.use.run, a.use.provider
	defer pr.proxy.recoverFromPanic(&err)
	if err := a.awaitTeardowns(ctx); err != nil {
		return nil, err
	}
	span := pr.startSpan(a.span, "start")
	defer func() { endSpan(span, err) }()
	file, borrowed, err := pr.program.Locate(ctx)
	if err != nil {
		return nil, startFailed(pr, err)
	}
	spec := a.in.Spec(file.Path)
	spec.FreezeTimeout = pr.proxy.config.freezeTimeout(a.mode)
	if r.log != nil {
		spec.Logger = providerlog.NewLogger(r.caller.Env, r.log.Until(ctx))
	} else {
		spec.Env = providerlog.Silenced(spec.Env, path.Base(string(pr.source)))
	}
	if auditor := pr.proxy.auditor; auditor != nil {
		if spec.Launcher, err = auditor.Launcher(pr.source, file.Path, a.in); err != nil {
			return nil, startFailed(pr, err)
		}
	}
	began := time.Now()
	started, err := process.Start(ctx, pr.proxy.dir, spec)
	took := time.Since(began)
	a.use.tally.done(startWork, took, err == nil)
	if err != nil {
		pr.proxy.log.Warn("backend did not start", "provider", pr.source, "error", err)
		return nil, backendLost{startFailed(pr, err)}
	}
	// Checked afterwards, because a running program cannot be changed.
	if current, _ := file.Current(); current != a.use.build || started.Protocol != pr.protocol.Version {
		if current == a.use.build {
			pr.rememberProtocol(current, started.Protocol)
		}
		started.Close()
		return nil, replaced(pr)
	}
	span.SetAttributes(backendPidKey.Int(started.Pid()))
	pr.proxy.log.Info("backend started", "provider", pr.source, "pid", started.Pid(), "width", a.in.Width.String())
	b := &backend{Process: started, provider: pr, build: a.use.build, width: a.in.Width, origin: span.SpanContext(), schemaLock: newLock(), borrowed: borrowed}
	b.mode.Store(&a.mode)
	b.cost.Store(int64(took))
	a.started.Store(b)
	return b, nil
}

// configure reports whether other sessions may have the backend too.
func (a *acquisition) configure(ctx context.Context, b *backend) (shareable bool, err error) {
	pr := a.use.provider
	defer pr.proxy.recoverFromPanic(&err)
	if err := a.awaitTeardowns(ctx); err != nil {
		return false, err
	}
	if a.mode == sharing.Shared && b != a.started.Load() { // its last validations may not have been followed by an inspection
		if effect := b.SideEffect(); effect != "" {
			b.retiredBecause.CompareAndSwap(nil, &effect)
			a.unfit.Store(new(sharing.SideEffects))
			return false, nil
		}
	}
	b.mode.Store(&a.mode)
	a.call.session.configured.configuring.Store(b)
	if auditor := pr.proxy.auditor; auditor != nil {
		defer auditor.Configuring(pr.source, a.in)()
	}
	span := pr.startSpan(a.span, "configure", trace.WithAttributes(backendPidKey.Int(b.Pid())))
	err = b.configure(forward.Outgoing(ctx, a.call.stream.Context()), a.config, a.use.tally)
	endSpan(span, err)
	if a.mode == sharing.Private {
		return false, err
	}
	if a.in.RewrittenInPlace() { // the provider may have read the file empty, which means another identity
		a.unfit.Store(new(sharing.FilesRewritten))
		return false, err
	}
	return true, err
}

const borrowedProgram = "it ran from a workspace, since the package had not been copied yet"

// retireIfItHasSideEffects reports whether a backend must not be lent again, and sees to that.
func retireIfItHasSideEffects(on *lease) bool {
	effect := on.Process().SideEffect()
	if effect != "" {
		retire(on, effect)
	}
	return effect != ""
}

// retire stops a backend from being lent again, and keeps the reason for the log and for status.
func retire(on *lease, why string) {
	on.Process().retiredBecause.CompareAndSwap(nil, &why)
	on.Retire()
}
