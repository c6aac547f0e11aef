package proxy

import (
	"errors"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/schema"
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
			types, whole = s.run.pulledTypes()
		}
		s.use.types, s.use.whole = types, whole
	})
	var trimmed []byte
	if whole = s.use.whole; whole == nil {
		trimmed, whole = schema.Trim(c.method, o.reply.Bytes(), s.use.types)
	}
	if c.method.Kind == protocol.Schema {
		s.use.noteSchema.Do(func() { s.noteSchema(whole) })
	}
	if whole == nil {
		o.reply.Free()
		o.reply.Frame = *forward.NewFrame(trimmed)
	}
	return c.deliver(o)
}
