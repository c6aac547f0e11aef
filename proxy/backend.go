package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
)

// backend is one provider process in the pool.
type backend struct {
	*process.Process
	// guest is set if the backend only holds room for a run's own proxy. Its first place stands for all its memory.
	guest      *Guest
	firstPlace bool
	// borrowed is set if it runs a workspace's own file, which init may want to rewrite.
	borrowed bool
	provider *provider
	build    *catalog.Build
	width    key.Width
	origin   trace.SpanContext

	// schemaLock keeps schema calls apart, since old SDKs build their tables in them.
	schemaLock lock
	primed     atomic.Bool
	// configured is the reply to the backend's one Configure, or nil while it is blank.
	configured atomic.Pointer[forward.Reply]
	mode       atomic.Pointer[sharing.Mode]
	// The rest only explains, in status and the log. The key is set for a shared backend that is configured.
	reason         atomic.Pointer[sharing.Reason]
	key            atomic.Pointer[explainedKey]
	retiredBecause atomic.Pointer[string]
	// endedFor is the pool's reason for ending it, once the pool has begun to.
	endedFor atomic.Pointer[string]
	// cost is how long its start and its Configure took, in nanoseconds.
	cost atomic.Int64
}

// backendLost is the error of a backend that exited, froze or never started. Another might do better.
type backendLost struct{ error }

func (l backendLost) Unwrap() error { return l.error }

// configureRefused carries a provider's own refusal of its configuration.
type configureRefused struct {
	reply *forward.Reply
	first *protocol.Diagnostic
}

func (configureRefused) Error() string { return "the provider refused its configuration" }

// Pid is the CLI's for a guest's room, so that the pool sees which nested runs wait on its behalf.
func (b *backend) Pid() int {
	if b.guest != nil {
		return b.guest.owner.Pid
	}
	return b.Process.Pid()
}

func (b *backend) Done() <-chan struct{} {
	if b.guest != nil {
		return nil
	}
	return b.Process.Done()
}

func (b *backend) Memory() int64 {
	switch {
	case b.firstPlace:
		return b.guest.status().Memory
	case b.guest != nil:
		return 0
	}
	return b.Process.Memory()
}

func (b *backend) Holds() bool { return b.guest == nil && b.Process.Holds() }

// died reports whether the process has exited without the pool having ended it.
func (b *backend) died() bool {
	select {
	case <-b.Done():
		reason := b.endedFor.Load()
		return reason == nil || *reason == "exited"
	default:
		return false
	}
}

// Close begins a trace of its own, since the run that started the backend is long over.
func (b *backend) Close(reason string) {
	if b.guest != nil {
		return
	}
	b.endedFor.Store(&reason)
	pr := b.provider
	detail := reason
	if why := b.retiredBecause.Load(); why != nil {
		detail = *why
	}
	if key := b.key.Load(); key != nil {
		pr.proxy.stats.noteEnding(key.hash, detail)
	}
	span := pr.startSpan(nil, "teardown", trace.WithLinks(trace.Link{SpanContext: b.origin}),
		trace.WithAttributes(backendPidKey.Int(b.Pid()), reasonKey.String(reason)))
	defer span.End()
	b.Process.Close()
	pr.proxy.log.Info("backend ended", "provider", pr.source, "pid", b.Pid(), "reason", reason, "detail", detail, "status", b.ExitStatus(), "frozen", b.Frozen())
}

// configure is the one Configure call of the backend's life.
func (b *backend) configure(ctx context.Context, config *configuration, t *tally) error {
	if err := b.prime(ctx, t); err != nil {
		return b.explain(ctx, err)
	}
	began := time.Now()
	defer func() {
		b.cost.Add(int64(time.Since(began)))
		t.done(configureWork, time.Since(began), b.configured.Load() != nil)
	}()
	reply, err := forward.Unary(ctx, b.Conn, config.method.Path, forward.NewFrame(config.request))
	defer reply.Free()
	if err != nil {
		return b.explain(ctx, err)
	}
	saved := reply.Copy()
	if first := config.method.FirstError(saved.Bytes()); first != nil {
		return configureRefused{reply: saved, first: first}
	}
	b.configured.Store(saved)
	return nil
}

func (b *backend) fetchSchema(ctx context.Context, request *forward.Frame, t *tally) (*forward.Reply, error) {
	if err := b.schemaLock.acquire(ctx); err != nil {
		return nil, err
	}
	defer b.schemaLock.release()
	return b.fetchSchemaLocked(ctx, request, t)
}

func (b *backend) fetchSchemaLocked(ctx context.Context, request *forward.Frame, t *tally) (*forward.Reply, error) {
	method, began := b.provider.protocol.MethodOf(protocol.Schema), time.Now()
	reply, err := forward.Unary(ctx, b.Conn, method.Path, request)
	t.done(schemaWork, time.Since(began), err == nil && !b.primed.Load()) // a second call in one process can be quicker
	if err == nil {
		b.build.NoteSchemaOptional(method.SchemaOptional(reply.Bytes()))
		b.primed.Store(true)
	}
	return reply, err
}

// prime makes the schema call that the CLI would have made, where the provider needs it.
func (b *backend) prime(ctx context.Context, t *tally) error {
	if b.primed.Load() || !b.build.NeedsSchemaCall() {
		return nil
	}
	if err := b.schemaLock.acquire(ctx); err != nil {
		return err
	}
	defer b.schemaLock.release()
	if b.primed.Load() {
		return nil
	}
	reply, err := b.fetchSchemaLocked(ctx, forward.NewFrame(nil), t)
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
	if errors.Is(context.Cause(ctx), errInterrupted) || errors.Is(context.Cause(ctx), errStopped) {
		return context.Cause(ctx)
	}
	// The pool may close the connection of a dead process before gRPC has noticed.
	if code := status.Code(err); code != codes.Unavailable && (code != codes.Canceled || ctx.Err() != nil) {
		return err
	}
	select {
	case <-b.Done():
		return backendLost{crashed(b)}
	case <-time.After(exitNotice):
		return err
	}
}
