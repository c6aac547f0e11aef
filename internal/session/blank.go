package session

import (
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/internal/trim"
	"github.com/tfpool/tfpool/pool"
)

// blankRoute answers a session's calls that come before Configure. They never reach
// a configured backend, where they would run with somebody's credentials.
type blankRoute struct {
	use *Use
	// files has seen each file once, as the session began. Configure takes a fresh look.
	files *key.Reader
	// retry is why the session has stopped using shared backends, if it has.
	retry     atomic.Pointer[sharing.Reason]
	inspector *backend.Inspector
}

func newBlankRoute(u *Use) (*blankRoute, error) {
	from, err := u.run.located()
	if err != nil {
		return nil, err
	}
	return &blankRoute{use: u, files: key.NewReader(from, u.provider.Source, u.provider.Profile), inspector: backend.NewInspector()}, nil
}

func (r *blankRoute) send(c *call) outcome {
	kind := c.method.Kind
	var in *key.Context
	switch arguments, complete := c.strings(); {
	case !complete:
		in = r.files.Read(key.Pinned, nil)
		in.Opaque = true
	case kind == protocol.ValidateProvider:
		in = r.files.Read(key.Portable, arguments)
	default:
		// A session that starts on a pinned backend is spared a move there, and so a second Configure.
		if in = r.files.ReadForCall(key.Portable, c.typeName, arguments); in.Width == key.Pinned {
			r.use.needsDirectory.Store(true)
		}
	}
	if err := r.use.checkDescriptor(in); err != nil && kind == protocol.ValidateProvider {
		return outcome{err: err}
	}
	validates := kind == protocol.ValidateProvider || kind == protocol.Validate
	if validates && !in.Opaque && r.use.run.Log == nil && r.use.schemas.worthRemembering() {
		parts := func() key.Parts { return r.use.replyKeys.Parts(in, c.method, c.request) }
		return r.recall(c, in, r.use.replyKeys.Validation(in, c.method, c.request), parts, always)
	}
	return r.ask(c, in)
}

// ask sends a call to a blank backend.
func (r *blankRoute) ask(c *call, in *key.Context) outcome {
	on, mode, failure := r.borrow(c, in)
	if on == nil {
		return failure
	}
	defer r.giveBack(on, mode)
	o := c.sendOn(on, mode)
	switch fetch := (ledger.Fetch{Span: c.span, Method: c.method, Took: o.took}); {
	case c.failed(o) || o.retry != "":
	case c.method.Kind == protocol.ValidateProvider && r.use.run.Log != nil && r.use.schemas.worthRemembering():
		r.use.book.FetchedForLog(fetch)
	case c.method.Kind == protocol.Schema && c.retry == "" && len(o.reply.Message) >= trim.LargeSchema:
		r.use.book.FetchedForFiles(fetch)
	}
	return o
}

func always([]byte) bool { return true }

// recall answers from the remembered replies. Failing that, it asks a blank backend,
// and remembers an answer that has no error and that keep accepts. Parts takes the key apart, for the account.
func (r *blankRoute) recall(c *call, in *key.Context, replyKey cache.Key, parts func() key.Parts, keep func(reply []byte) bool) (o outcome) {
	store := r.use.run.services.Replies
	if kept, ok := store.Get(replyKey); ok {
		return c.rememberedOutcome(kept)
	}
	// Take the lease before joining a fetch that is under way, or the pool's
	// deadlock detection cannot see this waiter.
	on, mode, failure := r.borrow(c, in)
	if on == nil {
		return failure
	}
	defer r.giveBack(on, mode)
	filled := false
	kept, ok := store.Fill(c.ctx, replyKey, func() *replies.Reply {
		switch o = c.sendOn(on, mode); {
		case c.method.Kind == protocol.IdentitySchemas && status.Code(o.err) == codes.Unimplemented:
			return &replies.Reply{Err: o.err, Lasting: r.use.build.Compiled} // or each run of an older provider would start it to ask
		case c.failed(o) || o.retry != "" || !keep(o.reply.Message) || in.NamedFileWritten():
			return nil
		}
		filled = true
		// Validating a resource is quick once a backend runs, so only memory is spent on that.
		lasting := r.use.build.Compiled && c.method.Kind != protocol.Validate && !c.method.HasDiagnostics(o.reply.Message)
		return &replies.Reply{Message: c.method.WithoutPreparedConfig(o.reply.Message), Lasting: lasting}
	})
	if ok {
		return c.rememberedOutcome(kept)
	}
	// Other calls are too quick to be worth explaining.
	if kind := c.method.Kind; filled && c.retry == "" && (kind == protocol.Schema || kind == protocol.ValidateProvider) {
		r.use.book.NotRemembered(ledger.Fetch{Span: c.span, Method: c.method, Took: o.took}, replyKey, parts(), c.method.HasDiagnostics(o.reply.Message))
	}
	return o
}

func (c *call) rememberedOutcome(kept replies.Reply) outcome {
	c.span.SetAttributes(spans.Remembered.Bool(true))
	message := c.method.WithPreparedConfig(kept.Message, c.request)
	return outcome{reply: &forward.Reply{Message: message}, err: kept.Err, remembered: true}
}

// borrow leases a blank backend for one call. If it returns no lease, the outcome says why.
func (r *blankRoute) borrow(c *call, in *key.Context) (*lease, sharing.Mode, outcome) {
	if retry := c.retry; retry != "" {
		r.retry.Store(&retry)
	} else if earlier := r.retry.Load(); earlier != nil {
		c.retry = *earlier
	}
	u := r.use
	mode := u.decide(c, in, true).Mode
	var request pool.Request[*backend.Backend]
	if mode == sharing.Private {
		// It runs in the caller's directory, so that Configure can then use the same process.
		in, request.Group = r.files.Read(key.Pinned, nil), u.run.group
	}
	request.Key = u.blankKey(in, mode)
	on, failure := (&acquisition{use: u, call: c, in: in, Decision: sharing.Decision{Mode: mode}, retires: r.inspector.Retires}).acquire(request)
	return on, mode, failure
}

func (r *blankRoute) giveBack(on *lease, mode sharing.Mode) {
	switch {
	case mode == sharing.Shared:
		r.inspector.Retires(on)
	case r.use.run.ctx.Err() != nil:
		on.Retire() // the run may have retired its group before this backend started
	}
	on.End()
	on.Release()
}
