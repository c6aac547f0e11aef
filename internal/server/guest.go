package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/pool"
)

// Guest is a run's own proxy, as the daemon's proxy sees it: it takes room, and reports
// what it does. The Guest depends on nothing here, and carries on if this Server ends.
type Guest struct {
	server  *Server
	owner   *pool.Owner
	command string
	acquire acquirer
	end     func()

	mu     sync.Mutex
	leases []*backend.Lease
	last   ledger.Status
}

// Host begins to count a run that has its own proxy. Close the Guest when that proxy has ended.
func (s *Server) Host(pid int, command string) *Guest {
	g := &Guest{server: s, owner: &pool.Owner{Pid: pid, Since: time.Now()}, command: command, end: func() {}, acquire: s.pool.Acquire}
	if id, from, err := caller.OfPid(pid); err == nil {
		g.owner.Ancestors, g.acquire = from.Ancestors, s.acquirerFor(pid, from.Env)
		if end, err := s.register.admit(&admitted{id: id}); err == nil {
			g.end = end
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guests[g] = struct{}{}
	return g
}

// Reserve waits for room for one backend, and takes as much more as is wanted and free. It returns how many backends
// the Guest has room for. If it waits for longer than QueueTimeout, the error wraps pool.ErrQueueTimeout.
func (g *Guest) Reserve(ctx context.Context, sources []string, wanted int) (int, error) {
	s, began := g.server, time.Now()
	err := g.take(ctx, strings.Join(sources, " ")+" of a guest", true)
	s.meters.Queued(time.Since(began))
	if errors.Is(err, pool.ErrQueueTimeout) {
		return 0, roomTimedOut(s.services.Limits)
	} else if err != nil {
		return 0, err
	}
	return g.Resize(ctx, wanted), nil
}

// Resize gives room back, or takes more if nobody waits for it. It returns how many backends the Guest has room for.
func (g *Guest) Resize(ctx context.Context, wanted int) int {
	for g.places() < wanted {
		if g.take(ctx, "", false) != nil {
			break
		}
	}
	g.mu.Lock()
	kept := min(wanted, len(g.leases))
	spare := slices.Clone(g.leases[kept:])
	g.leases = g.leases[:kept]
	g.mu.Unlock()
	for _, on := range spare {
		on.End()
		on.Release()
	}
	return kept
}

// Crowded reports whether a run that has no backend at all waits for max-backends.
func (g *Guest) Crowded() bool {
	snapshot := g.server.pool.Snapshot()
	return slices.ContainsFunc(snapshot.Waiters, func(w pool.Waiter) bool { return w.Lacks == pool.ShortOfSlots && snapshot.Held[w.Owner] == 0 })
}

func (g *Guest) places() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.leases)
}

// take gets room for one more backend. Only the first is worth waiting for.
func (g *Guest) take(ctx context.Context, program string, waits bool) error {
	placeholder := &backend.Backend{Occupant: place{g, g.places() == 0}}
	on, err := g.acquire(ctx, pool.Request[*backend.Backend]{
		Key: rand.Text(), Owner: g.owner, Exclusive: true, Placeholder: true, Optional: !waits, Program: program,
		Start:   func(context.Context) (*backend.Backend, error) { return placeholder, nil },
		Prepare: func(context.Context, *backend.Backend) (bool, error) { return false, nil },
	})
	if err == nil {
		on.Keep() // only the Guest can tell when the room is free
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leases = append(g.leases, on)
	}
	return err
}

// place is a slot in the pool that a Guest holds for one of its backends. The first stands for the memory of all.
type place struct {
	guest *Guest
	first bool
}

// Pid is the CLI's, so that the pool sees which nested runs wait on its behalf.
func (p place) Pid() int            { return p.guest.owner.Pid }
func (place) Done() <-chan struct{} { return nil }
func (place) Holds() bool           { return false }
func (place) Close(string)          {}

func (p place) Memory() int64 {
	if p.first {
		return p.guest.status().Memory
	}
	return 0
}

// Receive takes the result of Report.
func (g *Guest) Receive(encoded []byte) error {
	var r report
	if err := json.Unmarshal(encoded, &r); err != nil {
		return err
	}
	s := g.server
	for _, w := range r.Writes {
		s.retireAfterWrite(s.profileFor(w.Source), w.Group)
	}
	for _, call := range r.Calls {
		s.meters.Called(call)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last = r.Status
	return nil
}

// Close gives the room back.
func (g *Guest) Close() {
	g.Resize(context.Background(), 0)
	g.mu.Lock()
	last := g.last
	g.mu.Unlock()
	s := g.server
	s.mu.Lock()
	delete(s.guests, g)
	ledger.AddTotals(&s.formerGuests, last)
	s.mu.Unlock()
	g.end()
}

// status returns the last report, with the memory that its backends have now.
func (g *Guest) status() ledger.Status {
	g.mu.Lock()
	status := g.last
	g.mu.Unlock()
	status.Backends, status.Memory = slices.Clone(status.Backends), 0
	for i, b := range status.Backends {
		status.Backends[i].Memory = process.MemoryOf(b.Pid)
		status.Memory += status.Backends[i].Memory
	}
	return status
}

// addGuests adds what the runs' own proxies hold to a status. It adds their commands to those of the connected runs.
func (s *Server) addGuests(status *ledger.Status, commands map[int]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledger.AddTotals(status, s.formerGuests)
	for g := range s.guests {
		theirs := g.status()
		ledger.AddTotals(status, theirs)
		status.Memory += theirs.Memory
		status.OwnMemory += theirs.OwnMemory
		status.Backends, status.Waiting = append(status.Backends, theirs.Backends...), append(status.Waiting, theirs.Waiting...)
		if _, connected := commands[g.owner.Pid]; !connected {
			status.Runs++
		}
		commands[g.owner.Pid] = g.command
	}
}
