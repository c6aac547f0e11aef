package proxy

import (
	"context"
	"errors"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/pool"
)

// backend is one provider process in the pool.
type backend struct {
	*process.Process
	provider *provider
	build    *binary.Build
	width    key.Width
	origin   trace.SpanContext

	// schemaTurn keeps schema calls apart, since old SDKs build their tables in them.
	schemaTurn turn
	primed     atomic.Bool
	// configured is the reply to the backend's one Configure, or nil while it is blank.
	configured atomic.Pointer[forward.Reply]
	// These are set with it, to explain later misses.
	key   atomic.Pointer[string]
	parts atomic.Pointer[key.Parts]
}

// fault is an error that another process might not repeat.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// acquire waits for a backend, which it starts in the surroundings that in describes.
func (s *session) acquire(c *call, in *key.Context, request pool.Request[*backend]) (*lease, error) {
	span, began := s.startSpan(c.span, "wait"), time.Now()
	stopClock := sync.OnceFunc(func() { s.proxy.meters.waits.Record(context.Background(), time.Since(began).Seconds()) })
	request.Owner, request.Program, request.MaxAge = s.run.owner, s.program(), in.MaxAge()
	request.Start = func(ctx context.Context) (_ *backend, err error) {
		defer s.proxy.survive(&err)
		stopClock()
		return s.start(ctx, in, span)
	}
	if prepare := request.Prepare; prepare != nil {
		request.Prepare = func(ctx context.Context, b *backend) (shareable bool, err error) {
			defer s.proxy.survive(&err)
			stopClock()
			configuring := s.startSpan(span, "configure", trace.WithAttributes(backendPidKey.Int(b.Pid())))
			shareable, err = prepare(ctx, b)
			endSpan(configuring, err)
			return shareable, err
		}
	}
	on, err := s.proxy.pool.Acquire(c.ctx, request)
	stopClock()
	if span.SetAttributes(backendKeyKey.String(request.Key)); err == nil {
		span.SetAttributes(backendPidKey.Int(on.Process().Pid()), reusedKey.Bool(on.Reused()))
	}
	endSpan(span, err)
	return on, err
}

func (s *session) start(ctx context.Context, in *key.Context, parent trace.Span) (_ *backend, err error) {
	pr, span := s.provider, s.startSpan(parent, "start")
	defer func() { endSpan(span, err) }()
	spec := in.Spec(pr.binary.Path)
	if spec.FreezeTimeout = pr.proxy.config.FreezeTimeout; s.run.log != nil {
		spec.Logger = providerlog.NewLogger(s.run.caller.Env, s.run.log.Until(ctx))
	} else {
		spec.Env = providerlog.Silenced(spec.Env, path.Base(string(pr.source)))
	}
	started, err := process.Start(ctx, pr.proxy.dir, spec)
	if err != nil {
		pr.proxy.log.Warn("backend did not start", "provider", pr.source, "error", err)
		return nil, fault{startFailed(pr, err)}
	}
	// Checked afterwards, because a running program cannot be changed.
	if current, _ := pr.binary.Current(); current != s.build || started.Protocol != pr.protocol.Version {
		started.Close()
		return nil, replaced(pr)
	}
	span.SetAttributes(backendPidKey.Int(started.Pid()))
	pr.proxy.log.Info("backend started", "provider", pr.source, "pid", started.Pid(), "width", in.Width.String())
	return &backend{Process: started, provider: pr, build: s.build, width: in.Width, origin: span.SpanContext(), schemaTurn: newTurn()}, nil
}

// Close begins a trace of its own, since the run that started the backend is long over.
func (b *backend) Close(reason string) {
	pr := b.provider
	if key := b.key.Load(); key != nil {
		pr.proxy.endings.Add(*key, reason)
	}
	span := pr.startSpan(nil, "teardown", trace.WithLinks(trace.Link{SpanContext: b.origin}),
		trace.WithAttributes(backendPidKey.Int(b.Pid()), reasonKey.String(reason)))
	defer span.End()
	b.Process.Close()
	pr.proxy.log.Info("backend ended", "provider", pr.source, "pid", b.Pid(), "reason", reason, "status", b.ExitStatus(), "frozen", b.Frozen())
}

func (b *backend) fetchSchema(ctx context.Context, request *forward.Frame) (*forward.Reply, error) {
	if err := b.schemaTurn.take(ctx); err != nil {
		return nil, err
	}
	defer b.schemaTurn.yield()
	return b.fetchSchemaInTurn(ctx, request)
}

func (b *backend) fetchSchemaInTurn(ctx context.Context, request *forward.Frame) (*forward.Reply, error) {
	method := b.provider.protocol.SchemaMethod()
	reply, err := forward.Unary(ctx, b.Conn, method.Path, request)
	if err == nil {
		b.build.NoteSchemaOptional(method.SchemaOptional(reply.Bytes()))
		b.primed.Store(true)
	}
	return reply, err
}

// prime makes the schema call that the CLI would have made, where the provider needs it.
func (b *backend) prime(ctx context.Context) error {
	if b.primed.Load() || !b.build.NeedsSchemaCall() {
		return nil
	}
	if err := b.schemaTurn.take(ctx); err != nil {
		return err
	}
	defer b.schemaTurn.yield()
	if b.primed.Load() {
		return nil
	}
	reply, err := b.fetchSchemaInTurn(ctx, forward.NewFrame(nil))
	reply.Free()
	return err
}

// exitNotice is how long after a broken connection an exit is still taken for its cause.
const exitNotice = time.Second

// explain replaces a transport error by its cause, where tfpool knows it.
func (b *backend) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return errInterrupted
	}
	// The pool may close the connection of a dead process before gRPC has noticed.
	if code := status.Code(err); code != codes.Unavailable && (code != codes.Canceled || ctx.Err() != nil) {
		return err
	}
	select {
	case <-b.Done():
		return fault{crashed(b)}
	case <-time.After(exitNotice):
		return err
	}
}
