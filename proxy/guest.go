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
	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/pool"
)

// Guest is a run's own proxy, as the daemon's proxy sees it: it takes room, and reports
// what it does. The Guest depends on nothing here, and carries on if this Proxy ends.
type Guest struct {
	proxy   *Proxy
	owner   *pool.Owner
	command string
	end     func()

	mu     sync.Mutex
	slots  int
	leases []*lease
	last   Status
}

// Host begins to count a run that has its own proxy. Close the Guest when that proxy has ended.
func (p *Proxy) Host(pid int, command string) *Guest {
	g := &Guest{proxy: p, owner: &pool.Owner{Pid: pid, Since: time.Now()}, command: command, end: func() {}}
	if id, from, err := caller.OfPid(pid); err == nil {
		g.owner.Ancestors = from.Ancestors
		if end, err := p.register.admit(&admitted{id: id}); err == nil {
			g.end = end
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guests[g] = struct{}{}
	return g
}

// Reserve waits for room, and returns how many backends the Guest may have at once. That is
// what it wants, but no more than three quarters of MaxBackends, so that other runs go on.
// If it waits for longer than QueueTimeout, the error wraps pool.ErrQueueTimeout.
func (g *Guest) Reserve(ctx context.Context, sources []string, wanted int) (int, error) {
	p, began := g.proxy, time.Now()
	limit := p.config.MaxBackends
	slots := min(wanted, max(limit*3/4, min(limit, len(sources))))
	g.mu.Lock()
	g.slots = slots
	g.mu.Unlock()

	// All are asked for together, so that they have one place in the queue.
	group, ctx := errgroup.WithContext(ctx)
	for range slots {
		group.Go(func() error {
			on, err := p.pool.Acquire(ctx, pool.Request[*backend]{
				Key: rand.Text(), Owner: g.owner, Exclusive: true, Placeholder: true, Program: strings.Join(sources, " ") + " of a guest",
				Start:   func(context.Context) (*backend, error) { return &backend{guest: g}, nil },
				Prepare: func(context.Context, *backend) (bool, error) { return false, nil },
			})
			if err == nil {
				on.Keep() // the room does not come free until the run has ended
				g.mu.Lock()
				defer g.mu.Unlock()
				g.leases = append(g.leases, on)
			}
			return err
		})
	}
	err := group.Wait()
	p.meters.waits.Record(context.Background(), time.Since(began).Seconds())
	if errors.Is(err, pool.ErrQueueTimeout) {
		err = roomTimedOut(p.config)
	}
	return slots, err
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
	g.mu.Lock()
	leases, last := g.leases, g.last
	g.mu.Unlock()
	for _, on := range leases {
		on.End()
		on.Release()
	}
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

func (g *Guest) memoryForEachSlot() int64 {
	memory := g.status().Memory
	g.mu.Lock()
	defer g.mu.Unlock()
	return memory / int64(g.slots)
}

// addGuests adds what the runs' own proxies hold to a status. Commands are those of the connected runs.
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
		for i, call := range status.Waiting {
			if call.Pid == g.owner.Pid {
				status.Waiting[i].Command = g.command
			}
		}
	}
}

// addTotals adds the figures that only grow, and the recent reasons.
func (s *Status) addTotals(other Status) {
	s.Account.add(other.Account)
	s.Sessions.Hits += other.Sessions.Hits
	s.Sessions.Expected = sumOf(s.Sessions.Expected, other.Sessions.Expected)
	s.Sessions.Misses = sumOf(s.Sessions.Misses, other.Sessions.Misses)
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
	s.Pool.Ended = sumOf(s.Pool.Ended, other.Pool.Ended)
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
