package session

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
)

// sendWithRetry holds the proxy's one rule for retries. If there is doubt about what a
// shared backend did with a call, the call is made once more, on a private backend, and
// that answer counts. Doubt is only ever raised for a call that changes nothing or was not sent.
func (c *call) sendWithRetry(send func(*call) outcome) outcome {
	first := send(c)
	if first.retry == "" {
		return first
	}
	if err := c.session.run.markSent(c, nil); err != nil {
		return outcome{err: err}
	}
	c.retry = first.retry
	c.span.SetAttributes(spans.Retried.Bool(true))
	c.session.services.Log.Info("repeating a call on a private backend", "provider", c.session.dialled.Source, "method", c.method.Name, "reason", c.retry)
	second := send(c)
	if first.retry == sharing.BadNews && c.ctx.Err() == nil && c.classify(second) != c.classify(first) {
		backend.Retire(first.from, "a new backend gave another answer")
	}
	return second
}

// retryReason says why a shared backend's answer cannot be passed on, or returns "".
func (c *call) retryReason(o outcome) sharing.Reason {
	switch {
	case !c.method.Repeatable():
		return ""
	case o.lostBackend():
		return sharing.BackendLost
	case o.from.Process().Process.WroteFile():
		backend.Retire(o.from, "it wrote a file in its working directory")
		return sharing.WroteFile
	// Expired tokens, rotated keys and spent retry budgets all show as an error or as a missing object.
	case o.from.Reused() && c.ctx.Err() == nil && c.classify(o) != replyOK:
		return sharing.BadNews
	}
	return ""
}

// replyKind sorts answers. The text of errors is not compared, since it often holds a request id.
type replyKind int

const (
	replyOK replyKind = iota
	objectGone
	providerError
	// noAnswer is a failure of tfpool's own, such as a new backend that refused its configuration.
	noAnswer
)

func (c *call) classify(o outcome) replyKind {
	if _, ours := errors.AsType[*protocol.Diagnostic](o.err); ours {
		return noAnswer
	}
	switch {
	case status.Code(o.err) == codes.Unimplemented: // the CLI asks every provider for things that older ones lack
		return replyOK
	case c.failed(o):
		return providerError
	case c.method.ReportsGone(o.reply.Message):
		return objectGone
	}
	return replyOK
}
