package session

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/pool"
)

// call is one RPC from the CLI.
type call struct {
	session *Session
	stream  *transport.ServerStream
	method  *protocol.Method
	// request is nil if the method may send several.
	request []byte
	ctx     context.Context
	span    trace.Span

	// typeName is the resource, data source or action type that the request names, or "".
	typeName string
	// retry is set for a second attempt, and says what was wrong with the first.
	retry sharing.Reason
	// waited is the time that the call has waited for its provider's limits, in nanoseconds.
	waited atomic.Int64

	sentOn *lease // nil while the call is queued; guarded by the run's mutex
}

// strings returns the strings in the request, and whether those are surely all.
func (c *call) strings() (found []protocol.String, complete bool) {
	if c.request == nil {
		return nil, false
	}
	err := c.method.Strings(c.request, func(s protocol.String) { found = append(found, s.Clone()) })
	return found, err == nil
}

// namesPath reports whether the request has a string that looks like a path in the caller's
// directory. It runs for nearly every call of a plan, so it keeps nothing of the request.
func (c *call) namesPath(in *key.Context) (names bool) {
	if c.request == nil {
		return true
	}
	writes, mayBeInDirectory := c.method.Kind.Writes(), in.DirectoryCheck()
	unreadable := c.method.Strings(c.request, func(s protocol.String) {
		names = names || mayBeInDirectory(s) || writes && key.MayCreateInDirectory(s)
	})
	return names || unreadable != nil
}

// outcome is a backend's answer, which has not reached the CLI yet unless it was a stream.
type outcome struct {
	reply *forward.Reply // nil for a stream, or a call that was not sent
	err   error
	// from is the lease that the call was sent on, if it was.
	from *lease
	// retry, if set, asks sendWithRetry for a second attempt.
	retry sharing.Reason
	// remembered is set if no backend was asked.
	remembered bool
	// took is how long the backend needed.
	took time.Duration
}

// lostBackend reports that the backend exited, froze or never started.
func (o outcome) lostBackend() bool {
	_, lost := errors.AsType[backend.Lost](o.err)
	return lost
}

// sendOn makes the call on a backend, within a call that the lease has begun.
func (c *call) sendOn(on *lease, mode sharing.Mode) outcome {
	u := c.session.use
	if err := u.run.markSent(c, on); err != nil {
		return outcome{err: err}
	}
	if c.span.IsRecording() {
		c.span.SetAttributes(spans.BackendPid.Int(on.Process().Pid()))
	}
	if c.method.Kind != protocol.ValidateProvider {
		defer u.run.services.Watcher.Calling(u.provider.Source, func() []protocol.String {
			arguments, _ := c.strings()
			return arguments
		})()
	}
	o := outcome{from: on}
	o.reply, o.took, o.err = backend.Send(c.ctx, on, backend.Request{Method: c.method, Message: c.request, Stream: c.stream}, u.book)
	if mode == sharing.Shared {
		o.retry = c.retryReason(o)
	}
	return o
}

// failed reports an error of any sort, diagnostics included.
func (c *call) failed(o outcome) bool { return o.err != nil || c.firstError(o) != nil }

// firstError returns the first error among a reply's diagnostics, or nil.
func (c *call) firstError(o outcome) *protocol.Diagnostic {
	if o.reply == nil {
		return nil
	}
	return c.method.FirstError(o.reply.Message)
}

// deliver passes an outcome on to the CLI.
func (c *call) deliver(o outcome) error {
	if o.reply == nil {
		return o.err
	}
	return o.reply.Send(c.stream, o.err)
}

// report puts an error of tfpool's own where the CLI will show it. The CLI
// hides the text of most status codes, and takes an empty reply for success.
func (c *call) report(err error) error {
	switch {
	case errors.Is(err, pool.ErrSlowStart):
		err = startTimedOut(c.session.dialled, c.session.services.Limits)
	case errors.Is(err, pool.ErrQueueTimeout):
		err = queueTimedOut(c.session.services.Limits)
	case errors.Is(err, pool.ErrClosed):
		err = ErrStopping
	}
	diagnostic, ok := errors.AsType[*protocol.Diagnostic](err)
	if !ok {
		return err
	}
	if reply := c.method.Failure(diagnostic); reply != nil {
		return c.stream.SendLast(reply)
	}
	return status.Error(codes.FailedPrecondition, diagnostic.Error())
}
