package proxy

import (
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/pool"
)

// blankRoute answers a session's calls that come before Configure. They never reach
// a configured backend, where they would run with somebody's credentials.
type blankRoute struct {
	use *use
	// files has seen each file once, as the session began. Configure takes a fresh look.
	files *key.Reader
	// doubt is why the session has stopped using shared backends, if it has.
	doubt     atomic.Pointer[sharing.Reason]
	inspector *inspector
}

func newBlankRoute(u *use) (*blankRoute, error) {
	from, err := u.run.located()
	if err != nil {
		return nil, err
	}
	return &blankRoute{use: u, files: key.NewReader(from, u.provider.profile), inspector: newInspector()}, nil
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
	if validates && !in.Opaque && r.use.run.log == nil && r.use.schemas.worthRemembering() {
		parts := func() key.Parts { return r.use.replyKeys.Parts(in, c.method, c.request.Bytes()) }
		return r.recall(c, in, r.use.replyKeys.Validation(in, c.method, c.request.Bytes()), parts, always)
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
	r.use.noteUnremembered(c, o)
	return o
}

func always([]byte) bool { return true }

// recall answers from the remembered replies. Failing that, it asks a blank backend,
// and remembers an answer that has no error and that keep accepts. Parts takes the key apart, for the account.
func (r *blankRoute) recall(c *call, in *key.Context, replyKey cache.Key, parts func() key.Parts, keep func(reply []byte) bool) (o outcome) {
	store := r.use.run.proxy.replies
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
	var lost *fetch
	kept, ok := store.Fill(c.ctx, replyKey, func() *replies.Reply {
		begun := r.use.beginFetch(c)
		switch o = c.sendOn(on, mode); {
		case c.method.Kind == protocol.IdentitySchemas && status.Code(o.err) == codes.Unimplemented:
			return &replies.Reply{Err: o.err, Lasting: r.use.build.Compiled} // or each run of an older provider would start it to ask
		case c.failed(o) || o.doubt != "" || !keep(o.reply.Bytes()) || in.NamedFileWritten():
			return nil
		}
		lost = begun
		// Validating a resource is quick once a backend runs, so only memory is spent on that.
		lasting := r.use.build.Compiled && c.method.Kind != protocol.Validate && !c.method.HasDiagnostics(o.reply.Bytes())
		return &replies.Reply{Message: c.method.WithoutPreparedConfig(o.reply.Bytes()), Lasting: lasting}
	})
	if ok {
		return c.rememberedOutcome(kept)
	}
	if lost != nil && c.doubt == "" {
		lost.explain(replyKey, parts(), o)
	}
	return o
}

func (c *call) rememberedOutcome(kept replies.Reply) outcome {
	c.span.SetAttributes(rememberedKey.Bool(true))
	message := c.method.WithPreparedConfig(kept.Message, c.request.Bytes())
	return outcome{reply: &forward.Reply{Frame: *forward.NewFrame(message)}, err: kept.Err, remembered: true}
}

// borrow leases a blank backend for one call. If it returns no lease, the outcome says why.
func (r *blankRoute) borrow(c *call, in *key.Context) (*lease, sharing.Mode, outcome) {
	if doubt := c.doubt; doubt != "" {
		r.doubt.Store(&doubt)
	} else if earlier := r.doubt.Load(); earlier != nil {
		c.doubt = *earlier
	}
	u := r.use
	mode := u.decide(c, in, true).Mode
	var request pool.Request[*backend]
	if mode == sharing.Private {
		// It runs in the caller's directory, so that Configure can then use the same process.
		in, request.Group = r.files.Read(key.Pinned, nil), u.run.group
	}
	request.Key = u.blankKey(in, mode)
	on, failure := (&acquisition{use: u, call: c, in: in, mode: mode, retires: r.inspector.retires}).acquire(request)
	return on, mode, failure
}

func (r *blankRoute) giveBack(on *lease, mode sharing.Mode) {
	switch {
	case mode == sharing.Shared:
		if on.Process().borrowed {
			r.use.run.noteBorrowedBlank(on)
		}
		r.inspector.retires(on)
	case r.use.run.ctx.Err() != nil:
		on.Retire() // the run may have retired its group before this backend started
	}
	on.End()
	on.Release()
}
