package proxy

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/command"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/selection"
	"github.com/tfpool/tfpool/internal/statepull"
	"github.com/tfpool/tfpool/internal/typescan"
	"github.com/tfpool/tfpool/pool"
)

// run is one CLI process. It lasts as long as any of its connections, and the
// CLI keeps them all open until it exits.
type run struct {
	id      caller.ID
	caller  *caller.Caller
	command command.Command
	owner   *pool.Owner
	// admitted is set if Admit has checked its workspace, and assumed if that cannot be seen.
	admitted, assumed bool
	ctx               context.Context
	end               context.CancelFunc
	span              trace.Span
	// log is nil unless the run wants provider logs.
	log *providerlog.Sink

	selection func() (*selection.Selection, error)
	// The types are worked out at the first schema request, when the CLI holds
	// the state lock. Only pulledTypes fetches a remote state.
	localTypes, pulledTypes func() (*typescan.Types, error)

	sessions int // guarded by the proxy's mutex

	mu    sync.Mutex
	calls map[*call]struct{}
	uses  map[*provider]*use
}

// use is what all of a run's sessions at one address have in common.
type use struct {
	// The first session settles these, so that no run sees two versions.
	settle   sync.Once
	provider *provider
	build    *binary.Build
	refusal  error

	// The first schema request settles these.
	choose     sync.Once
	types      *typescan.Types
	whole      error
	noteSchema sync.Once
}

// joinRun counts a new connection towards its run, which it begins if need be.
func (p *Proxy) joinRun(who caller.Peer) (*run, error) {
	if p.config.AssumeOwnContext {
		return p.joinAssumedRun(who)
	}
	id, err := caller.Identify(who)
	if err != nil {
		return nil, refusalOf(err)
	}
	if r, _ := p.join(id, nil); r != nil {
		return r, nil
	}
	from, err := caller.Read(id)
	if err != nil {
		return nil, refusalOf(err)
	}
	fresh := newRun(id, from)
	if providerlog.Wanted(from.Env) {
		fresh.log = providerlog.Open(id.Pid, from, fresh.command.Chdir != "")
	}
	r, err := p.join(id, fresh)
	if r != fresh && fresh.log != nil {
		fresh.log.Close()
	}
	return r, err
}

func newRun(id caller.ID, from *caller.Caller) *run {
	r := &run{
		id: id, caller: from, command: command.Parse(from.Args[1:], from.Env),
		owner: &pool.Owner{Pid: id.Pid, Ancestors: from.Ancestors, Since: time.Now()},
		calls: map[*call]struct{}{}, uses: map[*provider]*use{},
	}
	r.selection = sync.OnceValues(func() (*selection.Selection, error) {
		return selection.Read(from, from, cliprogram.FlavourOf(from.Program), r.command)
	})
	scan := func(pull typescan.Pull) func() (*typescan.Types, error) {
		return sync.OnceValues(func() (*typescan.Types, error) { return typescan.Scan(from, r.command, pull) })
	}
	r.localTypes = scan(func(string, func(io.Reader) error) error { return errNotPulled })
	r.pulledTypes = scan(func(backend string, read func(io.Reader) error) error {
		return statepull.Pull(r.ctx, from, backend, read)
	})
	return r
}

// join returns the run that is known by id, or else begins fresh, which may be nil.
func (p *Proxy) join(id caller.ID, fresh *run) (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.runs[id]
	switch {
	case r != nil:
	case fresh == nil:
		return nil, nil
	case p.drained != nil && !p.underWayLocked(fresh):
		return nil, errStopping
	default:
		r, p.runs[id] = fresh, fresh
		r.admitted = p.admitted[id] == standpointOf(r.caller)
		r.ctx, r.end = context.WithCancel(p.life)
		r.startSpan(p.tracer)
	}
	r.sessions++
	return r, nil
}

func (p *Proxy) leaveRun(r *run) {
	p.mu.Lock()
	r.sessions--
	over := r.sessions == 0
	if over {
		delete(p.runs, r.id)
		p.noteEndLocked()
	}
	p.mu.Unlock()
	if !over {
		return
	}
	r.end()
	r.span.End()
	if r.log != nil {
		r.log.Close()
	}
	for _, u := range r.uses { // no session is left to add one
		if u.provider != nil {
			p.catalog.release(u.provider)
		}
	}
}

func (r *run) useOf(dialled *provider) *use {
	r.mu.Lock()
	if r.uses[dialled] == nil {
		r.uses[dialled] = &use{}
	}
	u := r.uses[dialled]
	r.mu.Unlock()
	u.settle.Do(func() {
		// With a variable from before a restart, the CLI would work for a second
		// and then cancel its calls, perhaps in the middle of a create.
		if entry := r.entryFor(dialled); entry.Addr.String != "" && !dialled.proxy.lasts(entry.Pid) {
			u.refusal = errDeadPid
			return
		}
		if u.provider, u.refusal = r.providerFor(dialled); u.refusal != nil {
			return
		}
		var err error
		if u.build, err = u.provider.binary.Current(); err != nil {
			u.refusal = startFailed(u.provider, err)
		}
	})
	return u
}

// entryFor returns the entry that sent the run to a provider, or the zero Entry.
func (r *run) entryFor(pr *provider) reattach.Entry {
	for _, entry := range reattach.Parse(r.caller.Env.Get(reattach.Variable)) {
		if entry.Addr.String == pr.socket {
			return entry
		}
	}
	return reattach.Entry{}
}

// lasts reports whether a Pid can be relied on. A killed daemon's may be reaped at any moment.
func (p *Proxy) lasts(pid int) bool {
	if pid == p.anchor.Pid {
		return true
	}
	id, err := caller.Identify(caller.Peer{Pid: pid, UID: os.Geteuid()})
	return err == nil && id.Running() && reattach.Alive(pid)
}
