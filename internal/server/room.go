package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/pool"
)

// explainAfter is how long a run waits for room before it is told why.
const explainAfter = time.Second

// holdersNamed is how many runs that line names.
const holdersNamed = 3

// acquirer is the pool's Acquire for one run.
type acquirer = func(context.Context, pool.Request[*backend.Backend]) (*backend.Lease, error)

// acquirerFor returns an acquirer that logs the run's first long wait, and tells a person who is watching it.
func (s *Server) acquirerFor(pid int, env environ.Environ) acquirer {
	var once sync.Once
	explain := func() {
		if why := s.whyWaiting(pid); why != "" {
			once.Do(func() {
				s.log.Warn("a run waits for room", "pid", pid, "reason", why)
				caller.Tell(pid, env, why)
			})
		}
	}
	return func(ctx context.Context, request pool.Request[*backend.Backend]) (*backend.Lease, error) {
		var timer *time.Timer
		request.Waits = func() {
			s.askForRoom()
			timer = time.AfterFunc(explainAfter, explain)
		}
		on, err := s.pool.Acquire(ctx, request)
		if timer != nil {
			timer.Stop()
		}
		return on, err
	}
}

// whyWaiting says in one line what a run waits for, and who holds that.
func (s *Server) whyWaiting(pid int) string {
	status := s.Status()
	i := slices.IndexFunc(status.Waiting, func(call ledger.WaitingCall) bool { return call.Pid == pid && call.For != "" })
	if i < 0 {
		return ""
	}
	var holders []string
	for _, h := range status.Holders[:min(len(status.Holders), holdersNamed)] {
		holders = append(holders, fmt.Sprintf("pid %d (%s, %d)", h.Pid, cmp.Or(h.Command, "a run"), h.Backends))
	}
	if more := len(status.Holders) - len(holders); more > 0 {
		holders = append(holders, fmt.Sprintf("%d more", more))
	}
	return fmt.Sprintf(`waiting for %s; backends are held by %s; see "tfpool status"`, status.Waiting[i].For, strings.Join(holders, ", "))
}

// nameOf returns the setting that a shortage comes from, or "free memory" if none does.
func (s *Server) nameOf(lacking pool.Shortage) string {
	switch {
	case lacking == pool.ShortOfSlots:
		return "max-backends"
	case lacking == pool.ShortOfMemory && s.services.Limits.FreeMemory == nil:
		return "max-memory"
	case lacking == pool.ShortOfMemory:
		return "free memory"
	}
	return ""
}

// holdersOf lists the runs that hold backends, the largest first.
func holdersOf(held map[*pool.Owner]int, commands map[int]string) []ledger.Holder {
	byPid := map[int]int{}
	for owner, count := range held {
		byPid[owner.Pid] += count
	}
	holders := []ledger.Holder{}
	for pid, count := range byPid {
		holders = append(holders, ledger.Holder{Pid: pid, Command: commands[pid], Backends: count})
	}
	slices.SortFunc(holders, func(a, b ledger.Holder) int { return cmp.Or(b.Backends-a.Backends, a.Pid-b.Pid) })
	return holders
}
