package proxy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/pool"
)

// explainAfter is how long a run waits for room before it is told why.
const explainAfter = time.Second

// holdersNamed is how many runs that line names.
const holdersNamed = 3

// Holder is a run that holds backends, or room for those of its own proxy.
type Holder struct {
	// Pid is the CLI's.
	Pid      int    `json:"pid"`
	Command  string `json:"command"`
	Backends int    `json:"backends"`
}

func (h Holder) String() string {
	return fmt.Sprintf("pid %d (%s, %d)", h.Pid, cmp.Or(h.Command, "a run"), h.Backends)
}

// awaitRoom is the pool's Acquire. If the request waits for long, it calls explain with the reason.
func (p *Proxy) awaitRoom(ctx context.Context, request pool.Request[*backend], explain func(why string)) (*lease, error) {
	var timer *time.Timer
	request.Waits = func() {
		p.own.askForRoom()
		timer = time.AfterFunc(explainAfter, func() {
			if why := p.whyWaiting(request.Owner.Pid); why != "" {
				explain(why)
			}
		})
	}
	on, err := p.pool.Acquire(ctx, request)
	if timer != nil {
		timer.Stop()
	}
	return on, err
}

// whyWaiting says in one line what a run waits for, and who holds that.
func (p *Proxy) whyWaiting(pid int) string {
	status := p.Status()
	i := slices.IndexFunc(status.Waiting, func(call WaitingCall) bool { return call.Pid == pid && call.For != "" })
	if i < 0 {
		return ""
	}
	var holders []string
	for _, h := range status.Holders[:min(len(status.Holders), holdersNamed)] {
		holders = append(holders, h.String())
	}
	if more := len(status.Holders) - len(holders); more > 0 {
		holders = append(holders, fmt.Sprintf("%d more", more))
	}
	return fmt.Sprintf(`waiting for %s; backends are held by %s; see "tfpool status"`, status.Waiting[i].For, strings.Join(holders, ", "))
}

// explainWaitOnce returns a function that logs a run's first long wait, and tells a person who is watching it.
func (p *Proxy) explainWaitOnce(pid int, env environ.Environ) func(why string) {
	var once sync.Once
	return func(why string) {
		once.Do(func() {
			p.log.Warn("a run waits for room", "pid", pid, "reason", why)
			caller.Tell(pid, env, why)
		})
	}
}

// nameOf returns the setting that a shortage comes from, or "free memory" if none does.
func (p *Proxy) nameOf(lacking pool.Shortage) string {
	switch {
	case lacking == pool.ShortOfSlots:
		return "max-backends"
	case lacking == pool.ShortOfMemory && p.limits.FreeMemory == nil:
		return "max-memory"
	case lacking == pool.ShortOfMemory:
		return "free memory"
	}
	return ""
}

// holdersOf lists the runs that hold backends, the largest first.
func holdersOf(held map[*pool.Owner]int, commands map[int]string) []Holder {
	byPid := map[int]int{}
	for owner, count := range held {
		byPid[owner.Pid] += count
	}
	holders := []Holder{}
	for pid, count := range byPid {
		holders = append(holders, Holder{pid, commands[pid], count})
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Or(b.Backends-a.Backends, a.Pid-b.Pid) })
	return holders
}
