// Package backend starts, configures, calls and inspects one provider process. It knows nothing of runs or sessions.
package backend

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/pool"
)

// Occupant is what takes a slot in the pool.
type Occupant interface {
	pool.Process
	// Holds reports whether it has a port or a file lock.
	Holds() bool
}

// Backend is one provider process in the pool. A placeholder for another proxy's process has only its Occupant.
type Backend struct {
	Occupant
	Process  *process.Process
	provider *Provider
	build    *catalog.Build
	width    key.Width
	// freezeTimeout only explains an end.
	freezeTimeout time.Duration

	// schemaLock keeps schema calls apart, since old SDKs build their tables in them.
	schemaLock *semaphore.Weighted
	primed     atomic.Bool
	// configured is the reply to the backend's one Configure, or nil while it is blank.
	configured atomic.Pointer[forward.Reply]

	// The rest only explains, in status and the log.
	decision       atomic.Pointer[sharing.Decision]
	retiredBecause atomic.Pointer[string]
	// endedFor is the pool's reason for ending it, once the pool has begun to.
	endedFor atomic.Pointer[string]
	// cost is how long its start and its Configure took, in nanoseconds.
	cost atomic.Int64
}

// Lost is the error of a backend that exited, froze or never started. Another might do better.
type Lost struct{ error }

func (l Lost) Unwrap() error { return l.error }

// Refused carries a provider's own refusal of its configuration.
type Refused struct {
	Reply *forward.Reply
	First *protocol.Diagnostic
}

func (Refused) Error() string { return "the provider refused its configuration" }

// Configure is the one Configure call of the backend's life. Decision says whom it is for.
func (b *Backend) Configure(ctx context.Context, decision sharing.Decision, request []byte, metadata transport.Metadata, book *ledger.Use) error {
	b.decision.Store(&decision)
	if err := b.prime(ctx, book); err != nil {
		return b.explain(ctx, err)
	}
	began, method := time.Now(), b.provider.Protocol.MethodOf(protocol.Configure)
	defer func() {
		b.cost.Add(int64(time.Since(began)))
		book.Done(ledger.Configure, time.Since(began), b.configured.Load() != nil)
	}()
	reply, err := forward.Unary(ctx, b.Process.Conn, forward.Request{Path: method.Path, Metadata: metadata, Message: request})
	if err != nil {
		return b.explain(ctx, err)
	}
	if first := method.FirstError(reply.Message); first != nil {
		return Refused{Reply: reply, First: first}
	}
	b.configured.Store(reply)
	return nil
}

// ConfigureReply returns what the backend said to its Configure.
func (b *Backend) ConfigureReply() *forward.Reply { return b.configured.Load() }

// Cost is how long its start and its Configure took.
func (b *Backend) Cost() time.Duration { return time.Duration(b.cost.Load()) }

// Request is a call for a backend.
type Request struct {
	Method *protocol.Method
	// Message is nil if the method may send several.
	Message []byte
	// Stream is the caller's, to which the replies of a method that is not unary go at once.
	Stream *transport.ServerStream
}

// Send makes a call on the backend of a lease. It returns no reply for a stream. Took is the time of that call alone.
func Send(ctx context.Context, on *Lease, r Request, book *ledger.Use) (reply *forward.Reply, took time.Duration, err error) {
	b := on.Process()
	if r.Method.Kind != protocol.Schema {
		err = b.prime(ctx, book)
	}
	began, request := time.Now(), forward.Request{Path: r.Method.Path, Metadata: r.Stream.Metadata, Message: r.Message}
	switch {
	case err != nil:
	case r.Method.Kind == protocol.Schema:
		reply, err = b.fetchSchema(ctx, request, book)
	case r.Method.Unary():
		reply, err = forward.Unary(ctx, b.Process.Conn, request)
	default:
		err = forward.Stream(ctx, b.Process.Conn, r.Stream, r.Message)
	}
	if took = time.Since(began); r.Method.Kind == protocol.ValidateProvider {
		book.Done(ledger.Validation, took, err == nil && r.Method.FirstError(reply.Message) == nil)
	}
	if status.Code(err) == codes.Unavailable {
		on.Retire()
	}
	return reply, took, b.explain(ctx, err)
}

// stopTimeout keeps a frozen backend from holding a goroutine for ever.
const stopTimeout = 30 * time.Second

// Stop interrupts every call in the process. The CLI ignores the outcome too.
func (b *Backend) Stop(ctx context.Context, request []byte) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	_, _ = forward.Unary(ctx, b.Process.Conn, forward.Request{Path: b.provider.Protocol.MethodOf(protocol.Stop).Path, Message: request})
}

func (b *Backend) fetchSchema(ctx context.Context, request forward.Request, book *ledger.Use) (*forward.Reply, error) {
	if err := b.schemaLock.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer b.schemaLock.Release(1)
	return b.fetchSchemaLocked(ctx, request, book)
}

func (b *Backend) fetchSchemaLocked(ctx context.Context, request forward.Request, book *ledger.Use) (*forward.Reply, error) {
	method, began := b.provider.Protocol.MethodOf(protocol.Schema), time.Now()
	reply, err := forward.Unary(ctx, b.Process.Conn, request)
	book.Done(ledger.Schema, time.Since(began), err == nil && !b.primed.Load()) // a second call in one process can be quicker
	if err == nil {
		b.build.NoteSchemaOptional(method.SchemaOptional(reply.Message))
		b.primed.Store(true)
	}
	return reply, err
}

// prime makes the schema call that the CLI would have made, where the provider needs it.
func (b *Backend) prime(ctx context.Context, book *ledger.Use) error {
	if b.primed.Load() || !b.build.NeedsSchemaCall() {
		return nil
	}
	if err := b.schemaLock.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer b.schemaLock.Release(1)
	if b.primed.Load() {
		return nil
	}
	_, err := b.fetchSchemaLocked(ctx, forward.Request{Path: b.provider.Protocol.MethodOf(protocol.Schema).Path}, book)
	return err
}

// exitNotice is how long after a broken connection an exit is still taken for its cause.
const exitNotice = time.Second

// explain replaces a transport error by its cause, where tfpool knows it.
func (b *Backend) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if cancelled, ok := errors.AsType[*protocol.Diagnostic](context.Cause(ctx)); ok {
		return cancelled
	}
	if status.Code(err) != codes.Unavailable {
		return err
	}
	select {
	case <-b.Done():
		return Lost{b.crashed()}
	case <-time.After(exitNotice):
		return err
	}
}

// Died returns an error if the process has exited without the pool having ended it.
func (b *Backend) Died() error {
	select {
	case <-b.Done():
		if reason := b.endedFor.Load(); reason == nil || *reason == "exited" {
			return b.exitedEarlier()
		}
	default:
	}
	return nil
}

// StatusOf describes a backend that is no placeholder.
func StatusOf(inPool pool.Backend[*Backend]) ledger.BackendStatus {
	b := inPool.Process
	decision := b.decision.Load()
	return ledger.BackendStatus{
		Pid: b.Pid(), Provider: string(b.provider.Source), Key: inPool.Key, State: string(inPool.State),
		Configured: b.configured.Load() != nil, Width: b.width.String(), Sharing: string(decision.Mode), Reason: string(decision.Reason),
		Exclusive: inPool.Exclusive, Retired: inPool.Retired, AgeSeconds: inPool.Age.Seconds(), Memory: inPool.Memory, Runs: inPool.Owners, Calls: inPool.Calls,
	}
}
