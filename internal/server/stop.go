package server

import (
	"context"
	"slices"
	"time"
)

// Drain refuses new runs, and waits until those under way have ended or ctx has.
func (s *Server) Drain(ctx context.Context) error {
	select {
	case <-s.register.refuseNew():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// DrainIfUnused refuses new runs if none depends on the Server now, and reports whether
// it did. Close then fails no run: those with a proxy of their own carry on.
func (s *Server) DrainIfUnused() bool {
	g := s.register
	g.mu.Lock()
	defer g.mu.Unlock()
	used := len(g.runs) > 0
	for a := range g.admissions {
		used = used || a.served
	}
	if !used {
		g.refuseNewLocked()
	}
	return !used
}

// InterruptedRun is a run that may write, and that Interrupt has cut short.
type InterruptedRun struct {
	// Pid is 0 if the caller could not be seen.
	Pid     int    `json:"pid"`
	Command string `json:"command"`
	Dir     string `json:"dir"`
}

// lastReplyGrace is how long a run's replies get to reach it, once its calls have ended.
const lastReplyGrace = 2 * time.Second

// Interrupt does to the connected runs what SIGTERM does to the plain CLI. Their providers are
// told to stop, their writes return what they have done so far, and no further call is served.
// Each CLI then saves its state and fails. Interrupt returns when the writes have returned, or
// ctx has ended. Call it before Close, if runs are left after Drain.
func (s *Server) Interrupt(ctx context.Context) (interrupted []InterruptedRun) {
	s.register.refuseNew()
	s.services.Interrupted.Store(true)
	runs, _ := s.register.connected()
	var writing []*run
	for _, r := range runs {
		// The CLI is not signalled: if it has had one signal already, a second would make it abandon its writes.
		if wasWriting := r.Interrupt(); wasWriting || r.MayWrite {
			writing, interrupted = append(writing, r), append(interrupted, InterruptedRun{r.Pid, r.Command.Name, r.Caller.Dir})
		}
	}
	for _, r := range writing {
		for r.HasCalls() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lastReplyGrace)
	defer cancel()
	for _, r := range writing {
		select {
		case <-r.ctx.Done():
		case <-ctx.Done():
		}
	}
	return interrupted
}

// UnderWay lists the processes that Drain waits for.
func (s *Server) UnderWay() (pids []int) {
	g := s.register
	g.mu.Lock()
	defer g.mu.Unlock()
	pids = []int{}
	for id := range g.runs {
		pids = append(pids, id.Pid)
	}
	for a := range g.admissions {
		pids = append(pids, a.id.Pid)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
