package proxy

import (
	"sync"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/command"
	"github.com/tfpool/tfpool/internal/reattach"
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
	// types is worked out at the first schema request, when the CLI holds the state lock.
	types func() (*typescan.Types, error)

	sessions int // guarded by the proxy's mutex

	mu    sync.Mutex
	calls map[*call]struct{}
	uses  map[*provider]*use
}

// use is what all of a run's sessions with one provider have in common.
type use struct {
	// build is fixed at the first session, so that no run sees two versions.
	build      func() (*binary.Build, error)
	noteSchema sync.Once
}

// joinRun counts a new connection towards its run, which it admits if need be.
func (p *Proxy) joinRun(who caller.Peer) (*run, error) {
	id, err := caller.Identify(who)
	if err != nil {
		return nil, refusalOf(err)
	}
	if r, err := p.join(id, nil); r != nil || err != nil {
		return r, err
	}
	from, err := caller.Read(id)
	if err != nil {
		return nil, refusalOf(err)
	}
	r := &run{
		id: id, caller: from, command: command.Parse(from.Args[1:], from.Env),
		owner: &pool.Owner{Pid: id.Pid, Ancestors: from.Ancestors},
		calls: map[*call]struct{}{}, uses: map[*provider]*use{},
	}
	r.types = sync.OnceValues(func() (*typescan.Types, error) { return typescan.Scan(r.caller, r.command) })
	return p.join(id, r)
}

// join returns the run that is known by id, or else admits fresh, which may be nil.
func (p *Proxy) join(id caller.ID, fresh *run) (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.runs[id]
	switch {
	case r != nil:
	case p.drained != nil:
		return nil, errStopping
	case fresh == nil:
		return nil, nil
	default:
		r, p.runs[id] = fresh, fresh
	}
	r.sessions++
	return r, nil
}

func (p *Proxy) leaveRun(r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.sessions--; r.sessions > 0 {
		return
	}
	delete(p.runs, r.id)
	if p.drained != nil && len(p.runs) == 0 {
		close(p.drained)
	}
}

func (r *run) useOf(pr *provider) *use {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.uses[pr] == nil {
		r.uses[pr] = &use{build: sync.OnceValues(func() (*binary.Build, error) {
			if r.watchesDeadPid(pr) {
				return nil, errDeadPid
			}
			build, err := pr.binary.Current()
			if err != nil {
				return nil, startFailed(pr, err)
			}
			return build, nil
		})}
	}
	return r.uses[pr]
}

// watchesDeadPid finds a variable from before a restart. The CLI would work for
// a second and then cancel its calls, perhaps in the middle of a create.
func (r *run) watchesDeadPid(pr *provider) bool {
	for _, entry := range reattach.Parse(r.caller.Env.Get(reattach.Variable)) {
		if entry.Addr.String == pr.socket && !reattach.Alive(entry.Pid) {
			return true
		}
	}
	return false
}
