package session

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/internal/trim"
)

// schemas serves one provider's schemas to one run, with only the types that the run can need.
type schemas struct {
	use      *Use
	trimmer  *trim.Trimmer
	large    atomic.Bool
	declared atomic.Pointer[[]trim.Declaration]
	counted  sync.Once

	// fetching guards served. Older CLIs ask again in every session, and must get the same answer.
	fetching *semaphore.Weighted
	served   map[string]*forward.Reply
}

func newSchemas(u *Use) *schemas {
	return &schemas{use: u, trimmer: u.run.Types.NewTrimmer(u.replyKeys.Listed && u.provider.Profile.ImportsOneType), fetching: semaphore.NewWeighted(1), served: map[string]*forward.Reply{}}
}

// worthRemembering is false for a small provider whose schema may depend on the
// directory. Asking it there costs next to nothing, and is always right.
func (s *schemas) worthRemembering() bool { return s.use.provider.Profile.Portable || s.large.Load() }

// declaredTypes returns the provider's types that the configuration declares, if they are known.
func (s *schemas) declaredTypes() []trim.Declaration {
	if declared := s.declared.Load(); declared != nil {
		return *declared
	}
	return nil
}

func (s *schemas) serve(c *call, blank *blankRoute) outcome {
	s.use.run.Types.Scan()
	if err := s.fetching.Acquire(c.ctx, 1); err != nil {
		return outcome{err: context.Cause(c.ctx)}
	}
	defer s.fetching.Release(1)
	request := c.method.Name + string(c.request)
	if reply := s.served[request]; reply != nil {
		c.span.SetAttributes(spans.Remembered.Bool(true))
		return outcome{reply: reply}
	}

	o := s.fetchTrimmed(c, blank)
	if c.failed(o) {
		return o
	}
	if c.method.Kind == protocol.Schema && s.large.Load() {
		s.use.run.services.TrimmedLarge()
	}
	s.served[request] = o.reply
	return o
}

// fetchTrimmed returns the schema as the run is to get it.
func (s *schemas) fetchTrimmed(c *call, blank *blankRoute) outcome {
	o := c.sendWithRetry(func(c *call) outcome { return s.fetch(c, blank) })
	if c.failed(o) {
		return o
	}
	reply := o.reply
	trimmed, sentWhole := s.trim(c, reply.Message)
	if sentWhole == nil {
		reply = reply.With(trimmed.Reply)
	}
	if c.method.Kind == protocol.Schema {
		s.use.build.NoteSchemaOptional(c.method.SchemaOptional(reply.Message))
		s.large.Store(len(o.reply.Message) >= trim.LargeSchema)
		s.declared.Store(&trimmed.Declared)
		s.counted.Do(func() { s.count(c, sentWhole) })
	}
	return outcome{reply: reply}
}

// fetch returns the whole schema, from memory if it can.
func (s *schemas) fetch(c *call, blank *blankRoute) outcome {
	portable, in := s.use.provider.Profile.Portable, blank.files.Read(key.Portable, nil)
	// A portable provider's confirmation is remembered too, or each run with a misspelt type would pay for one.
	confirming := c.retry == sharing.TypeNotInSchema
	replyKey := s.use.replyKeys.Schema(blank.files, !portable || confirming, c.method, c.request)
	isSchema := c.method.Kind == protocol.Schema
	if replyKey == "" || !portable && confirming || !isSchema && !s.worthRemembering() {
		return blank.ask(c, in)
	}
	parts := func() key.Parts {
		return s.use.replyKeys.Parts(cmp.Or(blank.files.ReadForSchema(!portable), in), c.method, nil)
	}
	o := blank.recall(c, in, replyKey, parts, func(reply []byte) bool { return s.worthRemembering() || len(reply) >= trim.LargeSchema })
	// A key that holds all that the schema depends on needs no confirming.
	if isSchema && o.remembered && c.retry == "" && !s.use.replyKeys.Listed {
		if trimmed, _ := s.trim(c, o.reply.Message); trimmed.LacksType {
			o.retry = sharing.TypeNotInSchema
		}
	}
	return o
}

func (s *schemas) trim(c *call, reply []byte) (trim.Trimmed, error) {
	return s.trimmer.Trim(c.method, reply, func() func(error) {
		span := s.use.startSpan(c.span, "state pull")
		return func(err error) { spans.End(span, err) }
	})
}

// count records a schema as trimmed or, with the reason, as sent whole.
func (s *schemas) count(c *call, sentWhole error) {
	if c.span.SetAttributes(spans.Trimmed.Bool(sentWhole == nil)); sentWhole == nil {
		s.use.book.TrimmedSchema()
	} else {
		s.use.book.WholeSchema(c.span, sentWhole, s.use.run.Caller.Env.Conceal(sentWhole.Error()), s.large.Load())
	}
}
