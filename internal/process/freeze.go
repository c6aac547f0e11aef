package process

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
)

// checksPerTimeout is how many health checks in a row must go unanswered. Counting checks,
// rather than elapsed time, keeps a suspended machine from looking like a frozen provider.
const checksPerTimeout = 5

// watchForFreeze kills a process that answers no health check and uses no CPU for timeout.
// A provider that is short of CPU still uses some, and one in a slow call still answers,
// so neither is killed.
func (p *Process) watchForFreeze(timeout time.Duration) {
	interval := timeout / checksPerTimeout
	for silent := 0; silent < checksPerTimeout; {
		ticks := cpuTicksOf(p.Pid())
		ctx, cancel := context.WithTimeout(context.Background(), interval)
		_, err := forward.Unary(ctx, p.Conn, forward.Request{Path: "/grpc.health.v1.Health/Check"})
		silent++
		if status.Code(err) != codes.DeadlineExceeded || cpuTicksOf(p.Pid()) != ticks {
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

// Memory returns the process's resident memory in bytes, without shared pages.
func (p *Process) Memory() int64 { return MemoryOf(p.Pid()) }
