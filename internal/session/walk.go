package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/protocol"
)

// walks ends the backends of a run's earlier graph walks.
//
// The plain CLI ends a provider process with its walk. A reattached CLI never says that a walk is over,
// and a second alias with the same block looks just like the next walk. So a backend is ended only on
// proof that its walk is over, or when it is in another's way. Otherwise it lasts as long as the run.
type walks struct {
	command cli.Command
	// watch starts the search for sessions that wait for each other's locks.
	watch func()

	mu sync.Mutex
	// sessions are in the order of their Configure calls. Walks follow each other, so those that are over come first.
	sessions []*walked
	over     int
	wrote    bool
}

// walked is a session that has been sent Configure.
type walked struct {
	route      *configuredRoute
	config     *configuration
	configured time.Time
	// plans is set if it has done what only a planning walk does.
	plans, wrote bool
}

func newWalks(command cli.Command, spawn func(task func(context.Context))) *walks {
	w := &walks{command: command}
	w.watch = sync.OnceFunc(func() { spawn(w.watchLocks) })
	return w
}

// see is told of each call before it is served.
func (w *walks) see(c *call, r *configuredRoute) {
	kind, refreshes := c.method.Kind, c.method.Name == "ReadResource"
	if w.command.WalksOnce() || kind != protocol.ValidateProvider && kind != protocol.Write && !refreshes {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch self := w.findLocked(r); {
	case kind == protocol.ValidateProvider:
		w.endSurplusLocked(r) // already now, since a provider may take its lock as it starts
	case self == nil:
	case refreshes:
		self.plans = true
	default:
		self.wrote = true
		if !w.wrote && (w.command.Name == "apply" || w.command.Name == "destroy") {
			// These commands write only in their last walk, and their first is a plan.
			w.endThroughLocked(func(s *walked) bool { return s != self && !s.wrote && (s.plans || s == w.sessions[0]) })
		}
		w.wrote = true
	}
}

// add is told of each Configure call before it is served.
func (w *walks) add(r *configuredRoute, config *configuration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.command.WalksOnce() {
		w.endSurplusLocked(r)
	}
	if capabilities := config.capabilities(); !w.command.WalksOnce() && w.command.Name != "test" {
		// Terraform announces other capabilities in its apply walk, and the same to all sessions of one walk.
		w.endThroughLocked(func(s *walked) bool { return s.route.use == r.use && s.config.capabilities() != capabilities })
	}
	if w.findLocked(r) == nil {
		w.sessions = append(w.sessions, &walked{route: r, config: config, configured: time.Now(), plans: config.hasUnknowns()})
	}
	if len(w.sessions) > 1 {
		w.watch()
	}
}

func (w *walks) findLocked(r *configuredRoute) *walked {
	for _, s := range slices.Backward(w.sessions) {
		if s.route == r {
			return s
		}
	}
	return nil
}

// endSurplusLocked counts. If a provider has n configurations, the nth session before a new one is of an earlier walk.
func (w *walks) endSurplusLocked(newest *configuredRoute) {
	left := newest.use.configurations
	for _, s := range slices.Backward(w.sessions[w.over:]) {
		if s.route == newest || s.route.use != newest.use {
			continue
		}
		if left--; left != 0 {
			continue
		}
		if w.command.Name == "test" { // there, another provider's session can last for many walks
			s.route.end()
		} else {
			w.endThroughLocked(func(other *walked) bool { return other == s })
		}
		return
	}
}

// endThroughLocked ends the sessions that are known to be over, and all that were configured before one of those had its last call.
func (w *walks) endThroughLocked(isOver func(*walked) bool) {
	var until time.Time
	for _, s := range slices.Backward(w.sessions[w.over:]) {
		if isOver(s) {
			until = s.configured
			break
		}
	}
	for ; w.over < len(w.sessions) && !w.sessions[w.over].configured.After(until); w.over++ {
		s := w.sessions[w.over]
		if last := s.route.activity().lastCall; last.After(until) {
			until = last
		}
		if !s.wrote {
			s.route.end()
		}
	}
}
