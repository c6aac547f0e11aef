package trim

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/protocol"
)

// LargeSchema is the size from which a schema is worth an effort: the CLI takes
// about as long to decode one as "state pull" takes to run.
const LargeSchema = 256 << 10

// ErrNotPulled is why a small schema is sent whole if the state is remote.
var ErrNotPulled = errors.New("the state is remote, and a schema this small costs less than fetching it")

// ErrLargeState is why a schema is sent whole if a remote state is several times its size.
var ErrLargeState = errors.New("the state is remote, and so large that fetching it again costs more than the whole schema")

// ErrImportsOtherTypes is why "import" gets the whole schema of most providers.
var ErrImportsOtherTypes = errors.New("an import may bring in types that nothing names")

// Run finds the types that one run can need. It looks when the first schema is
// asked for, because the CLI holds the state lock by then.
type Run struct {
	// local fails with ErrNotPulled where pulled fetches a remote state.
	local, pulled func() (*Types, error)
	imports       bool
	caller        *caller.Caller
	// pullBegun makes the state free for the run's other providers.
	pullBegun atomic.Bool
}

// NewRun returns a Run that reads a caller's workspace. Ending ctx aborts a state pull.
func NewRun(ctx context.Context, c *caller.Caller, cmd cli.Command) *Run {
	scan := func(pull Pull) func() (*Types, error) {
		return sync.OnceValues(func() (*Types, error) { return Scan(c, cmd, pull) })
	}
	return &Run{
		caller:  c,
		imports: cmd.Name == "import",
		local:   scan(func(string, func(io.Reader) error) error { return ErrNotPulled }),
		pulled:  scan(func(backend string, read func(io.Reader) error) error { return pullState(ctx, c, cmd, backend, read) }),
	}
}

// Never returns a Run that gets every schema whole, for the given reason.
func Never(reason error) *Run {
	return &Run{local: func() (*Types, error) { return nil, reason }}
}

// Scan reads the workspace's files. Call it before any slow work, so that they
// are still as the CLI read them.
func (r *Run) Scan() { _, _ = r.local() }

// Trimmer trims the schemas of one provider for one run. It is not safe for concurrent use.
type Trimmer struct {
	run    *Run
	choose sync.Once
	types  *Types
	err    error
	// last saves trimming the same reply twice, which takes milliseconds for a large one. It
	// does not keep the reply in memory.
	last struct {
		first   weak.Pointer[byte]
		size    int
		trimmed Trimmed
		err     error
	}
}

// NewTrimmer returns a Trimmer for one of the run's providers. Unless that is known to
// import only the type that it is asked for, "import" gets its whole schema.
func (r *Run) NewTrimmer(importsOneType bool) *Trimmer {
	if r.imports && !importsOneType {
		return &Trimmer{run: Never(ErrImportsOtherTypes)}
	}
	return &Trimmer{run: r}
}

// Trim is Schema with the run's types. If it has to pull the state first, it calls
// beginPull, and then the function that beginPull returns.
func (t *Trimmer) Trim(method *protocol.Method, reply []byte, beginPull func() (end func(error))) (Trimmed, error) {
	t.choose.Do(func() {
		t.types, t.err = t.run.local()
		switch {
		case !errors.Is(t.err, ErrNotPulled) || len(reply) < LargeSchema:
		case !t.run.pullBegun.Load() && !worthPulling(t.run.caller, len(reply)):
			t.err = ErrLargeState
		default:
			t.run.pullBegun.Store(true)
			end := beginPull()
			t.types, t.err = t.run.pulled()
			end(t.err)
		}
	})
	if t.err != nil {
		return Trimmed{}, t.err
	}
	if len(reply) == 0 {
		return Schema(method, reply, t.types)
	}
	if last, first := &t.last, weak.Make(&reply[0]); first != last.first || len(reply) != last.size {
		last.first, last.size = first, len(reply)
		last.trimmed, last.err = Schema(method, reply, t.types)
	}
	return t.last.trimmed, t.last.err
}

// ErrAssumed is why a sidecar trims nothing.
var ErrAssumed = errors.New("assume-own-context is set, so the caller's workspace is not looked at")
