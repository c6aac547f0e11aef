package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/session"
	"github.com/tfpool/tfpool/internal/workspace"
)

// register lists the work under way: the runs that are connected, and the
// commands that have been admitted and have not ended.
type register struct {
	source contextSource

	mu         sync.Mutex
	runs       map[caller.ID]*run
	admissions map[*admitted]struct{}
	// lastActive is when a run or an admission last ended.
	lastActive time.Time
	// drained exists once new work is refused, and is closed when the last of it ends.
	drained chan struct{}
}

// admitted is one admission.
type admitted struct {
	id caller.ID
	// checked is where the workspace was when its packages were checked.
	checked workspace.Location
	// served is false if the run has all its backends elsewhere.
	served bool
	// configurations counts those of each provider that is served, by full address. 0 means that only the CLI can tell.
	configurations map[string]int
}

// descriptors estimates the open files that serving the run takes.
func (a *admitted) descriptors() (count int) {
	const eachConfiguration, ifUnknown = 20, 32
	for _, configurations := range a.configurations {
		count += eachConfiguration * cmp.Or(configurations, ifUnknown)
	}
	return count
}

func newRegister(source contextSource) *register {
	return &register{source: source, runs: map[caller.ID]*run{}, admissions: map[*admitted]struct{}{}, lastActive: time.Now()}
}

// rejoin counts another connection of a run. It returns nil if the run is not connected.
func (g *register) rejoin(id caller.ID) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.runs[id]
	if r != nil {
		r.sessions++
	}
	return r
}

// join counts a run's first connection. If another connection was quicker, it returns that one's run.
func (g *register) join(fresh *run, begin func()) (*run, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.runs[fresh.id]
	if r == nil {
		if g.drained != nil && !g.continuesLocked(fresh) {
			return nil, session.ErrStopping
		}
		r, g.runs[fresh.id] = fresh, fresh
		for a := range g.admissions {
			if a.id == r.id && a.checked == r.location {
				r.checked, r.configurations = true, a.configurations
			}
		}
		begin()
	}
	r.sessions++
	return r, nil
}

// leave counts the end of a connection, and reports whether it was the run's last.
func (g *register) leave(r *run) (last bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.sessions--; r.sessions > 0 {
		return false
	}
	delete(g.runs, r.id)
	g.noteEndLocked()
	return true
}

// admit counts a process as under way until end is called.
func (g *register) admit(a *admitted) (end func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.drained != nil {
		return nil, ErrStopping
	}
	g.admissions[a] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.admissions, a)
		g.noteEndLocked()
	}, nil
}

// descriptors returns how many open files the admitted runs may take.
func (g *register) descriptors() (count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for a := range g.admissions {
		count += a.descriptors()
	}
	return count
}

// refuseNew refuses new work, and returns a channel that is closed when none is left.
func (g *register) refuseNew() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refuseNewLocked()
}

func (g *register) refuseNewLocked() <-chan struct{} {
	if g.drained == nil {
		g.drained = make(chan struct{})
		g.noteEndLocked()
	}
	return g.drained
}

func (g *register) activeLocked() bool { return len(g.runs)+len(g.admissions) > 0 }

func (g *register) noteEndLocked() {
	g.lastActive = time.Now()
	if g.drained != nil && !g.activeLocked() {
		close(g.drained)
	}
}

// continuesLocked reports a run that was admitted, or that a run under way has launched.
func (g *register) continuesLocked(r *run) bool {
	for a := range g.admissions {
		if g.source.continues(r, a.id) {
			return true
		}
	}
	for id := range g.runs {
		if g.source.continues(r, id) {
			return true
		}
	}
	return false
}

// connected returns the runs, and how long there has been no work at all.
func (g *register) connected() (runs []*run, idle time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.activeLocked() {
		idle = time.Since(g.lastActive)
	}
	return slices.Collect(maps.Values(g.runs)), idle
}
