package pool

import "time"

// After a crash at start, the next launch of that program is delayed. The delay doubles
// with each crash, from 100 ms to 3.2 s. Requests wait rather than fail, since the crash
// may have come from one caller's environment.
const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 3200 * time.Millisecond
)

// slowLaunchAfter is when a launch stops counting towards Options.MaxLaunches, so that one
// that hangs does not block the others.
const slowLaunchAfter = 10 * time.Second

// program is what the pool has learnt of one Request.Program.
type program struct {
	// peak is the most memory that its recent backends used before they settled.
	peak     int64
	measured bool
	backoff  time.Duration
	crashed  time.Time
}

func (p *Pool[P]) programLocked(name string) *program {
	if p.programs[name] == nil {
		p.programs[name] = &program{}
	}
	return p.programs[name]
}

func (g *program) noteStart(crashed bool) {
	if !crashed {
		g.backoff = 0
		return
	}
	g.backoff, g.crashed = min(max(2*g.backoff, firstBackoff), maxBackoff), time.Now()
}

func (g *program) inBackoff(clock *alarm) bool {
	return g.backoff > 0 && !clock.due(g.crashed, g.backoff)
}

func (p *Pool[P]) mayLaunchLocked(clock *alarm) bool {
	launches := 0
	for _, b := range p.backends {
		if !b.launched && !clock.due(b.born, slowLaunchAfter) {
			launches++
		}
	}
	return launches < p.options.MaxLaunches
}
