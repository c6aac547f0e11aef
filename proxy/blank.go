package proxy

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/pool"
)

// schemaOnlyIdle ends a blank backend that nothing but schema calls can use.
const schemaOnlyIdle = 2 * time.Second

// serveBlank answers a call that comes before Configure. It never reaches a
// configured backend, where it would run with somebody's credentials.
func (s *session) serveBlank(c *call) error {
	kind := c.method.Kind
	remember := (kind == protocol.ValidateProvider || kind == protocol.Validate) && s.run.log == nil
	width := key.Portable
	if !remember {
		width = s.firstPlacement().width // the backend can then become this session's own
	}

	var in *key.Context
	switch arguments, complete := c.strings(); {
	case !complete:
		in = s.files.Read(key.Pinned, nil)
		in.Opaque = true
	case kind == protocol.ValidateProvider:
		in = s.files.Read(width, arguments)
	default:
		in = s.files.ReadForCall(width, c.typeName(), arguments)
	}
	if in.Descriptor != "" && kind == protocol.ValidateProvider {
		return namesDescriptor(in.Descriptor)
	}
	if kind == protocol.Unknown {
		in.Opaque = true // it may leave state behind
	}
	if remember && !in.Opaque {
		return c.deliver(s.remembered(c, in))
	}
	return c.deliver(s.borrow(c, in, c.send))
}

// remembered answers from memory, or asks a blank backend and keeps the answer.
func (s *session) remembered(c *call, in *key.Context) outcome {
	store, replyKey := s.proxy.replies, s.hasher.Reply(in, c.method.Name, c.request.Bytes())
	recall := func(kept replies.Reply) outcome {
		c.span.SetAttributes(rememberedKey.Bool(true))
		return outcome{reply: &forward.Reply{Frame: *forward.NewFrame(c.method.WithPreparedConfig(kept.Message, c.request.Bytes()))}, err: kept.Err}
	}
	if kept, ok := store.Get(replyKey); ok {
		return recall(kept)
	}
	// The lease comes before the flight, so that the pool sees everyone who waits.
	return s.borrow(c, in, func(on *lease) (o outcome) {
		kept, ok := store.Fill(c.ctx, replyKey, func() *replies.Reply {
			switch o = c.send(on); {
			case c.method.Kind == protocol.IdentitySchemas && status.Code(o.err) == codes.Unimplemented:
				return &replies.Reply{Err: o.err} // or each run of an older provider would start it to ask
			case c.failed(o) || in.Touched():
				return nil
			}
			return &replies.Reply{Message: c.method.WithoutPreparedConfig(o.reply.Bytes())}
		})
		if ok {
			return recall(kept)
		}
		return o
	})
}

// borrow holds a blank backend for one call.
func (s *session) borrow(c *call, in *key.Context, use func(*lease) outcome) outcome {
	o := s.borrowOnce(c, in, use)
	if c.retry(o.err) {
		o.free()
		o = s.borrowOnce(c, in, use)
	}
	return o
}

func (s *session) borrowOnce(c *call, in *key.Context, use func(*lease) outcome) outcome {
	request := pool.Request[*backend]{Key: s.blankKey(c, in)}
	if s.blanksArePrivate(c, in) {
		request.Group = s.id
	}
	if in.SchemaOnly() {
		request.IdleTimeout = schemaOnlyIdle
	}
	on, err := s.acquire(c, in, request)
	if err != nil {
		return outcome{err: err}
	}
	defer on.Release()
	defer on.End()
	o := use(on)
	if request.Group != "" && c.stream.Context().Err() != nil {
		on.Retire() // the session may have closed, and retired its group, before this started
	}
	return o
}

func (s *session) blanksArePrivate(c *call, in *key.Context) bool {
	return c.retried || in.Opaque || s.sharesNothing()
}

func (s *session) blankKey(c *call, in *key.Context) string {
	if s.blanksArePrivate(c, in) {
		return s.hasher.Within(s.id).Blank(in)
	}
	return s.hasher.Blank(in)
}
