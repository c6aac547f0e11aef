package proxy

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/pool"
)

// run is one CLI process. It lasts as long as any of its connections, and the
// CLI keeps them all open until it exits.
type run struct {
	runContext
	proxy *Proxy
	id    caller.ID
	owner *pool.Owner
	// group is the pool's name for the blank backends that are this run's alone.
	group string
	ctx   context.Context
	end   context.CancelFunc
	span  trace.Span
	// checked is set if Admit has checked the workspace that the run turned out to use.
	checked bool
	// configurations holds what Admit has counted, by full address.
	configurations map[string]int
	walks          *walks
	explainWait    func(why string)

	sessions int // guarded by the register's mutex

	mu    sync.Mutex
	calls map[*call]struct{}
	// borrowed holds a lease on each shared blank backend that runs from a workspace, to retire it with the run.
	borrowed map[*backend]*lease
	uses     map[*provider]func() (*use, error)
	tallies  []*tally
}

// joinRun counts a new connection towards its run, which it begins if need be.
func (p *Proxy) joinRun(who caller.Peer) (*run, error) {
	id, err := p.register.source.identify(who)
	if err != nil {
		return nil, err
	}
	if r := p.register.rejoin(id); r != nil {
		return r, nil
	}
	fresh := &run{proxy: p, id: id, group: rand.Text(), calls: map[*call]struct{}{}, uses: map[*provider]func() (*use, error){}, borrowed: map[*backend]*lease{}}
	fresh.ctx, fresh.end = context.WithCancel(p.life)
	if fresh.runContext, err = p.register.source.describe(fresh.ctx, id); err != nil {
		fresh.end()
		return nil, err
	}
	fresh.owner = &pool.Owner{Pid: id.Pid, Ancestors: fresh.caller.Ancestors, Since: time.Now()}
	fresh.walks, fresh.explainWait = newWalks(fresh.ctx, fresh.command, p.spawn), p.explainWaitOnce(id.Pid, fresh.caller.Env)
	r, err := p.register.join(fresh, fresh.startSpan)
	if r != fresh {
		fresh.close()
	}
	return r, err
}

// leave counts the end of one of the run's connections.
func (r *run) leave() {
	r.proxy.settling.Lock()
	last := r.proxy.register.leave(r)
	if last {
		r.proxy.stats.noteAccount(Account{Saved: r.saved()})
	}
	r.proxy.settling.Unlock()
	if !last {
		return
	}
	r.close()
	r.span.End()
	r.proxy.pool.Retire(r.group)
	r.mu.Lock()
	for _, on := range r.borrowed {
		retire(on, borrowedProgram)
	}
	r.mu.Unlock()
	for _, settled := range r.uses { // no session is left to add one
		if u, _ := settled(); u != nil {
			u.provider.entry.Release()
		}
	}
}

// noteBorrowedBlank lets a blank backend live for as long as the run, whose Configure can then use it.
func (r *run) noteBorrowedBlank(on *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.borrowed[on.Process()] = on
	if r.ctx.Err() != nil {
		retire(on, borrowedProgram)
	}
}

func (r *run) close() {
	r.end()
	if r.log != nil {
		r.log.Close()
	}
}

// useOf returns the run's use of the address that it has dialled. The first session
// settles that, so that no run sees two versions of a provider.
func (r *run) useOf(dialled *provider) (*use, error) {
	r.mu.Lock()
	settled := r.uses[dialled]
	if settled == nil {
		settled = sync.OnceValues(func() (*use, error) { return newUse(r, dialled) })
		r.uses[dialled] = settled
	}
	r.mu.Unlock()
	return settled()
}

// located returns the caller under the name that its directory has now.
func (r *run) located() (*caller.Caller, error) {
	from, err := r.caller.Located()
	return from, refusalOf(err)
}
