package proxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/pool"
)

// Guest is a run's own proxy, as the daemon's proxy sees it: it takes room, and reports
// what it does. The Guest depends on nothing here, and carries on if this Proxy ends.
type Guest struct {
	proxy   *Proxy
	owner   *pool.Owner
	command string
	explain func(why string)
	end     func()

	mu     sync.Mutex
	leases []*lease
	last   Status
}

// Host begins to count a run that has its own proxy. Close the Guest when that proxy has ended.
func (p *Proxy) Host(pid int, command string) *Guest {
	g := &Guest{proxy: p, owner: &pool.Owner{Pid: pid, Since: time.Now()}, command: command, end: func() {}, explain: func(string) {}}
	if id, from, err := caller.OfPid(pid); err == nil {
		g.owner.Ancestors, g.explain = from.Ancestors, p.explainWaitOnce(pid, from.Env)
		if end, err := p.register.admit(&admitted{id: id}); err == nil {
			g.end = end
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guests[g] = struct{}{}
	return g
}

// Reserve waits for room for one backend, and takes as much more as is wanted and free. It returns how many backends
// the Guest has room for. If it waits for longer than QueueTimeout, the error wraps pool.ErrQueueTimeout.
func (g *Guest) Reserve(ctx context.Context, sources []string, wanted int) (int, error) {
	p, began := g.proxy, time.Now()
	err := g.take(ctx, strings.Join(sources, " ")+" of a guest", true)
	p.meters.waits.Record(context.Background(), time.Since(began).Seconds())
	if errors.Is(err, pool.ErrQueueTimeout) {
		return 0, roomTimedOut(p.limits)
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
	snapshot := g.proxy.pool.Snapshot()
	return slices.ContainsFunc(snapshot.Waiters, func(w pool.Waiter) bool { return w.Lacks == pool.ShortOfSlots && snapshot.Held[w.Owner] == 0 })
}

func (g *Guest) places() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.leases)
}

// take gets room for one more backend. Only the first is worth waiting for.
func (g *Guest) take(ctx context.Context, program string, waits bool) error {
	place := &backend{guest: g, firstPlace: g.places() == 0}
	on, err := g.proxy.awaitRoom(ctx, pool.Request[*backend]{
		Key: rand.Text(), Owner: g.owner, Exclusive: true, Placeholder: true, Optional: !waits, Program: program,
		Start:   func(context.Context) (*backend, error) { return place, nil },
		Prepare: func(context.Context, *backend) (bool, error) { return false, nil },
	}, g.explain)
	if err == nil {
		on.Keep() // only the Guest can tell when the room is free
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leases = append(g.leases, on)
	}
	return err
}

// Receive takes the result of Report.
func (g *Guest) Receive(encoded []byte) error {
	var r report
	if err := json.Unmarshal(encoded, &r); err != nil {
		return err
	}
	p := g.proxy
	for _, w := range r.Writes {
		if !p.profileFor(w.Source).CachesNoReads && p.config.Share != ShareAll {
			p.pool.Retire(w.Group)
		}
	}
	for _, call := range r.Calls {
		var labels []attribute.KeyValue
		for name, value := range call.Labels {
			labels = append(labels, name.String(value))
		}
		p.meters.calls.Record(context.Background(), call.Seconds, metric.WithAttributes(labels...))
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
	p := g.proxy
	p.mu.Lock()
	delete(p.guests, g)
	p.formerGuests.addTotals(last)
	p.mu.Unlock()
	g.end()
}

// status returns the last report, with the memory that its backends have now.
func (g *Guest) status() Status {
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
func (p *Proxy) addGuests(status *Status, commands map[int]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status.addTotals(p.formerGuests)
	for g := range p.guests {
		theirs := g.status()
		status.addTotals(theirs)
		status.Memory += theirs.Memory
		status.OwnMemory += theirs.OwnMemory
		status.Backends, status.Waiting = append(status.Backends, theirs.Backends...), append(status.Waiting, theirs.Waiting...)
		if _, connected := commands[g.owner.Pid]; !connected {
			status.Runs++
		}
		commands[g.owner.Pid] = g.command
	}
}

// addTotals adds the figures that only grow, and the recent reasons.
func (s *Status) addTotals(other Status) {
	ledger.Add(&s.Account, other.Account)
	s.Sessions.Hits += other.Sessions.Hits
	s.Sessions.Expected = ledger.Sum(s.Sessions.Expected, other.Sessions.Expected)
	s.Sessions.Misses = ledger.Sum(s.Sessions.Misses, other.Sessions.Misses)
	s.Sessions.Reasons = latestOf(s.Sessions.Reasons, other.Sessions.Reasons, reasonsListed)
	for _, d := range other.Sessions.Decisions {
		s.Sessions.Decisions = slices.DeleteFunc(s.Sessions.Decisions, func(old Decision) bool {
			same := old.Provider == d.Provider && old.Sharing == d.Sharing && old.Reason == d.Reason
			if same {
				d.Count += old.Count
			}
			return same
		})
		s.Sessions.Decisions = latestOf(s.Sessions.Decisions, []Decision{d}, decisionsListed)
	}
	s.Pool.Started += other.Pool.Started
	s.Pool.Hits += other.Pool.Hits
	s.Pool.OverCap += other.Pool.OverCap
	s.Pool.Ended = ledger.Sum(s.Pool.Ended, other.Pool.Ended)
	s.Replies.Hits += other.Replies.Hits
	s.Replies.Misses += other.Replies.Misses
	s.Schemas.Trimmed += other.Schemas.Trimmed
	s.Schemas.Whole += other.Schemas.Whole
	s.Schemas.Reasons = latestOf(s.Schemas.Reasons, other.Schemas.Reasons, reasonsListed)
}

// latestOf appends newer to a list, and keeps the last few distinct items.
func latestOf[T comparable](list, newer []T, most int) []T {
	list = append(slices.DeleteFunc(list, func(old T) bool { return slices.Contains(newer, old) }), newer...)
	return list[max(0, len(list)-most):]
}
