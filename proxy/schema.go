package proxy

import (
	"errors"
	"io/fs"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/recent"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/schema"
	"github.com/tfpool/tfpool/internal/statepull"
	"github.com/tfpool/tfpool/internal/typescan"
)

// worthAPull is the size of schema that takes the CLI as long to decode as a pull takes.
const worthAPull = 256 << 10

var errNotPulled = errors.New("the state is remote, and a schema this small costs less than fetching it")

// serveSchema answers from memory, with only the types that the run can need.
func (s *session) serveSchema(c *call) error {
	types, whole := s.run.localTypes() // first, while the files are as the CLI read them
	o := s.remembered(c, s.files.ReadForSchema())
	if c.failed(o) {
		return c.deliver(o)
	}
	s.use.choose.Do(func() {
		if errors.Is(whole, errNotPulled) && len(o.reply.Bytes()) >= worthAPull {
			span := s.startSpan(c.span, "state pull")
			types, whole = s.run.pulledTypes()
			endSpan(span, whole)
		}
		s.use.types, s.use.whole = types, whole
	})
	var trimmed []byte
	if whole = s.use.whole; whole == nil {
		trimmed, whole = schema.Trim(c.method, o.reply.Bytes(), s.use.types)
	}
	if c.method.Kind == protocol.Schema {
		s.use.noteSchema.Do(func() { s.noteSchema(c, whole) })
	}
	if whole == nil {
		o.reply.Free()
		o.reply.Frame = *forward.NewFrame(trimmed)
	}
	return c.deliver(o)
}

// noteSchema counts a schema as trimmed, or as whole for a reason.
func (s *session) noteSchema(c *call, whole error) {
	p := s.proxy
	c.span.SetAttributes(trimmedKey.Bool(whole == nil))
	var why WholeSchema
	if whole != nil {
		why = WholeSchema{Provider: string(s.source), Reason: s.run.caller.Env.Conceal(whole.Error()), Cure: cureOfWhole(whole)}
		c.span.SetAttributes(text(detailKey, why.Reason), cureKey.String(why.Cure))
		p.log.Info("whole schema", "provider", s.source, "pid", s.run.id.Pid, "reason", why.Reason, "cure", why.Cure)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if whole == nil {
		p.schemas.Trimmed++
		return
	}
	p.schemas.Whole++
	p.schemas.Reasons = recent.Add(p.schemas.Reasons, why)
}

func cureOfWhole(whole error) string {
	switch {
	case errors.Is(whole, errNotPulled):
		return noCure
	case errors.Is(whole, errAssumed):
		return "run tfpool in the CLI's own container, without assume-own-context"
	case errors.Is(whole, schema.ErrUnknownType):
		return "correct the type's name, or use a version of the provider that has it"
	case errors.Is(whole, typescan.ErrWrittenLate):
		return "finish writing the configuration before the run starts"
	case errors.Is(whole, safefile.ErrTooLarge):
		return "split the configuration or the state"
	case errors.Is(whole, safefile.ErrNotRegular), errors.Is(whole, fs.ErrPermission):
		return "make it a regular file that this user can read"
	case errors.Is(whole, statepull.ErrFailed):
		return `run "state pull" by hand to see why`
	}
	return "none: the run is right, only slower"
}
