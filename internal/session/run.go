// Package session answers the calls of the CLI's connections, and chooses a backend for each.
//
// A Run is one CLI process. It has a Use for each provider, and a Session for each connection. A session has two
// routes: the blank route for calls before Configure, and the configured route from then on. The package
// does not know which proxy it is in: Services hold all that differs.
package session

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/internal/trim"
	"github.com/tfpool/tfpool/pool"
)

type lease = backend.Lease

// Services are what all runs of one proxy use. No field is nil.
type Services struct {
	Share  sharing.Share
	Limits pool.Options
	// InheritsFiles is set if backends have the caller's open files.
	InheritsFiles bool
	// Observed is set if anybody reads the spans of calls, or what Measured is told.
	Observed bool

	Pool    *backend.Pool
	Starter *backend.Starter
	Replies *replies.Store
	Hasher  key.Hasher
	Quotas  *quota.Table
	Ledger  *ledger.Ledger
	Log     *slog.Logger
	Tracer  trace.Tracer
	Watcher Watcher

	// Spawn starts a task whose context ends with the proxy, unless that has ended.
	Spawn func(task func(life context.Context)) bool
	// Wrote is told of each write, before the CLI is. Group names the backends whose caches it may have made stale.
	Wrote    func(provider *backend.Provider, group string)
	Measured func(ledger.Measurement)
	Queued   func(time.Duration)
	// TrimmedLarge is called when a large schema is no longer needed whole.
	TrimmedLarge func()

	// Interrupted is set once the proxy serves no further call.
	Interrupted atomic.Bool
}

// Watcher is told when a backend is in a call. Call end when the call has returned.
type Watcher interface {
	Configuring(source reattach.Source, in *key.Context) (end func())
	// Calling is for the calls that do not carry the provider block.
	Calling(source reattach.Source, arguments func() []protocol.String) (end func())
}

// Origin is what is known of a run when it first connects.
type Origin struct {
	Pid      int
	Caller   *caller.Caller
	Command  cli.Command
	Flavour  cli.Flavour
	MayWrite bool
	Types    *trim.Run
	// Log is nil unless the run wants provider logs.
	Log *providerlog.Sink
	// Acquire is the pool's, and explains a long wait to the run's user.
	Acquire func(context.Context, pool.Request[*backend.Backend]) (*backend.Lease, error)
}

// Run is one CLI process. It lasts as long as any of its connections, and the CLI keeps them all open until it exits.
type Run struct {
	Origin
	// Book is the run's part of the account.
	Book     *ledger.Run
	services *Services
	ctx      context.Context
	owner    *pool.Owner
	// group is the pool's name for the blank backends that are this run's alone.
	group string
	span  trace.Span
	walks *walks

	mu    sync.Mutex
	calls map[*call]struct{}
}

// NewRun begins a run. End ctx and call Close when its last session has closed.
func NewRun(ctx context.Context, services *Services, origin Origin) *Run {
	env, began := origin.Caller.Env, time.Now()
	r := &Run{
		Origin: origin, services: services, ctx: ctx, group: rand.Text(), calls: map[*call]struct{}{},
		owner: &pool.Owner{Pid: origin.Pid, Ancestors: origin.Caller.Ancestors, Since: began},
	}
	r.walks = newWalks(origin.Command, func(watch func(context.Context)) { services.Spawn(func(context.Context) { watch(ctx) }) })
	if origin.Caller.Started.Before(began) && origin.Pid != 0 {
		began = origin.Caller.Started
	}
	r.Book = services.Ledger.Open(origin.Pid, began, env.Get(ledger.JournalVariable))
	parent := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": env.Get("TRACEPARENT"), "tracestate": env.Get("TRACESTATE")})
	_, r.span = services.Tracer.Start(parent, strings.TrimSpace("run "+origin.Command.Name), trace.WithTimestamp(began), trace.WithAttributes(
		spans.Command.String(origin.Command.Name), semconv.ProcessPID(origin.Pid), spans.Text(semconv.ProcessWorkingDirectoryKey, origin.Caller.Dir)))
	return r
}

// Close ends the backends that were the run's alone.
func (r *Run) Close() {
	r.Book.Close()
	r.span.End()
	r.services.Pool.Retire(r.group)
}

// located returns the caller under the name that its directory has now.
func (r *Run) located() (*caller.Caller, error) {
	from, err := r.Caller.Located()
	return from, RefusalOf(err)
}
