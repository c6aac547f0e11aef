package process

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
)

// checksPerTimeout are counted, and not timed, so that a pause of the whole machine is no freeze.
const checksPerTimeout = 5

// watchForFreeze kills a process that neither answers nor runs. One that is
// merely short of CPU does run, and a slow call leaves it free to answer.
func (p *Process) watchForFreeze(timeout time.Duration) {
	interval := timeout / checksPerTimeout
	for silent := 0; silent < checksPerTimeout; {
		ticks := cpuTicksOf(p.Pid())
		ctx, cancel := context.WithTimeout(context.Background(), interval)
		reply, err := forward.Unary(ctx, p.Conn, "/grpc.health.v1.Health/Check", forward.NewFrame(nil))
		reply.Free()
		if silent++; status.Code(err) != codes.DeadlineExceeded || cpuTicksOf(p.Pid()) != ticks {
			silent = 0
		}
		select {
		case <-ctx.Done():
			cancel()
		case <-p.Done():
			cancel()
			return
		}
	}
	p.frozen.Store(true)
	p.Kill()
}

// Frozen reports whether the process was killed for having frozen.
func (p *Process) Frozen() bool { return p.frozen.Load() }

// Memory returns the bytes that the process holds of its own.
func (p *Process) Memory() int64 { return MemoryOf(p.Pid()) }
