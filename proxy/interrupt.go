package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
)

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
func (p *Proxy) Interrupt(ctx context.Context) (interrupted []InterruptedRun) {
	p.register.refuseNew()
	p.interrupted.Store(true)
	runs, _ := p.register.connected()
	var writing []*run
	for _, r := range runs {
		// The CLI is not signalled: if it has had one signal already, a second would make it abandon its writes.
		leases := r.cancelAllButWrites()
		if r.mayWrite || len(leases) > 0 {
			writing, interrupted = append(writing, r), append(interrupted, InterruptedRun{r.id.Pid, r.command.Name, r.caller.Dir})
		}
		for _, on := range leases {
			on.Retire()
			p.sendStop(on, forward.NewFrame(nil))
		}
	}
	for _, r := range writing {
		for r.hasCalls() && ctx.Err() == nil {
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

// cancelAllButWrites returns the leases on which the run has a write in flight.
func (r *run) cancelAllButWrites() (writing []*lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.calls {
		switch {
		case c.cleansUp():
		case c.sentOn == nil || !c.method.Kind.Writes():
			c.cancel(errStopped)
		case !slices.Contains(writing, c.sentOn):
			writing = append(writing, c.sentOn)
		}
	}
	return writing
}

func (r *run) hasCalls() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls) > 0
}

// sendStop tells a backend to stop, without waiting.
func (p *Proxy) sendStop(on *lease, request *forward.Frame) {
	b := on.Process()
	p.spawn(func() {
		ctx, cancel := context.WithTimeout(p.life, stopTimeout)
		defer cancel()
		reply, _ := forward.Unary(ctx, b.Conn, b.provider.protocol.MethodOf(protocol.Stop).Path, request) // the CLI ignores the outcome too
		reply.Free()
	})
}
