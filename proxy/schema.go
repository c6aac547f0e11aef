package proxy

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/trim"
)

// schemas serves one provider's schemas to one run, with only the types that the run can need.
type schemas struct {
	use      *use
	trimmer  *trim.Trimmer
	large    atomic.Bool
	declared atomic.Pointer[[]trim.Declaration]
	counted  sync.Once

	// fetching guards served. Older CLIs ask again in every session, and must get the same answer.
	fetching lock
	served   map[string]*forward.Reply
}

func newSchemas(u *use) *schemas {
	return &schemas{use: u, trimmer: u.run.types.NewTrimmer(u.replyKeys.Listed && u.provider.profile.ImportsOneType), fetching: newLock(), served: map[string]*forward.Reply{}}
}

// worthRemembering is false for a small provider whose schema may depend on the
// directory. Asking it there costs next to nothing, and is always right.
func (s *schemas) worthRemembering() bool { return s.use.provider.profile.Portable || s.large.Load() }

// declaredTypes returns the provider's types that the configuration declares, if they are known.
func (s *schemas) declaredTypes() []trim.Declaration {
	if declared := s.declared.Load(); declared != nil {
		return *declared
	}
	return nil
}

func (s *schemas) serve(c *call, blank *blankRoute) outcome {
	s.use.run.types.Scan()
	if err := s.fetching.acquire(c.ctx); err != nil {
		return outcome{err: err}
	}
	defer s.fetching.release()
	request := c.method.Name + string(c.request.Bytes())
	if reply := s.served[request]; reply != nil {
		c.span.SetAttributes(rememberedKey.Bool(true))
		return outcome{reply: reply.Copy()}
	}

	o := s.fetchTrimmed(c, blank)
	if c.failed(o) {
		return o
	}
	if p := s.use.provider.proxy; p.own != nil && c.method.Kind == protocol.Schema && s.large.Load() {
		p.spawn(returnMemory)
	}
	s.served[request] = o.reply
	return outcome{reply: o.reply.Copy()}
}

// returnMemory frees a whole schema that has been trimmed. A run allocates so little that Go might never collect it.
func returnMemory() {
	runtime.GC() // gRPC's buffer pools empty over two collections
	debug.FreeOSMemory()
}

// fetchTrimmed returns the schema as the run is to get it.
func (s *schemas) fetchTrimmed(c *call, blank *blankRoute) outcome {
	o := c.sendWithRetry(func(c *call) outcome { return s.fetch(c, blank) })
	if c.failed(o) {
		return o
	}
	defer o.free()
	reply := o.reply.Copy()
	trimmed, sentWhole := s.trim(c, reply.Bytes())
	if sentWhole == nil {
		reply.Frame = *forward.NewFrame(trimmed.Reply)
	}
	if c.method.Kind == protocol.Schema {
		s.use.build.NoteSchemaOptional(c.method.SchemaOptional(reply.Bytes()))
		s.large.Store(len(o.reply.Bytes()) >= trim.LargeSchema)
		s.declared.Store(&trimmed.Declared)
		s.counted.Do(func() { s.count(c, sentWhole) })
	}
	return outcome{reply: reply}
}

// fetch returns the whole schema, from memory if it can.
func (s *schemas) fetch(c *call, blank *blankRoute) outcome {
	portable, in := s.use.provider.profile.Portable, blank.files.Read(key.Portable, nil)
	// A portable provider's confirmation is remembered too, or each run with a misspelt type would pay for one.
	confirming := c.doubt == sharing.TypeNotInSchema
	replyKey := s.use.replyKeys.Schema(blank.files, !portable || confirming, c.method, c.request.Bytes())
	isSchema := c.method.Kind == protocol.Schema
	if replyKey == "" || !portable && confirming || !isSchema && !s.worthRemembering() {
		return blank.ask(c, in)
	}
	parts := func() key.Parts {
		return s.use.replyKeys.Parts(cmp.Or(blank.files.ReadForSchema(!portable), in), c.method, nil)
	}
	o := blank.recall(c, in, replyKey, parts, func(reply []byte) bool { return s.worthRemembering() || len(reply) >= trim.LargeSchema })
	// A key that holds all that the schema depends on needs no confirming.
	if isSchema && o.remembered && c.doubt == "" && !s.use.replyKeys.Listed {
		if trimmed, _ := s.trim(c, o.reply.Bytes()); trimmed.LacksType {
			o.doubt = sharing.TypeNotInSchema
		}
	}
	return o
}

func (s *schemas) trim(c *call, reply []byte) (trim.Trimmed, error) {
	return s.trimmer.Trim(c.method, reply, func() func(error) {
		span := s.use.provider.startSpan(c.span, "state pull")
		return func(err error) { endSpan(span, err) }
	})
}

// count records a schema as trimmed or, with the reason, as sent whole.
func (s *schemas) count(c *call, sentWhole error) {
	r, pr := s.use.run, s.use.provider
	c.span.SetAttributes(trimmedKey.Bool(sentWhole == nil))
	if sentWhole == nil {
		pr.proxy.stats.noteTrimmedSchema()
		return
	}
	why := WholeSchema{Provider: string(pr.source), Reason: r.caller.Env.Conceal(sentWhole.Error())}
	if s.large.Load() { // a small one costs the CLI next to nothing
		why.Cure = cureOfWholeSchema(sentWhole)
		// The CLI's time for decoding it cannot be seen from here. It is at least the provider's for making it.
		pr.proxy.stats.noteAccount(ledger.AccountOf(Cost{
			Provider: why.Provider, Work: "whole schema", Reason: "whole schema", Cause: why.Reason, Cure: why.Cure, Seconds: s.use.tally.price(schemaWork).Seconds(),
		}))
	}
	c.span.SetAttributes(text(detailKey, why.Reason), cureKey.String(why.Cure))
	pr.proxy.log.Info("whole schema", "provider", pr.source, "pid", r.id.Pid, "reason", why.Reason, "cure", why.Cure)
	pr.proxy.stats.noteWholeSchema(why)
}
