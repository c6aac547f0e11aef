package pool

import "time"

// The pause after a crash at start doubles from the first to the last. It is a
// pause and not an error, since the next caller's environment may be sound.
const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 3200 * time.Millisecond
)

// launchPatience is how long a launch that hangs counts towards Options.MaxLaunches.
const launchPatience = 10 * time.Second

// program is what the pool has learnt of one Request.Program.
type program struct {
	// peak is how far its recent backends grew when new.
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
	g.backoff, g.crashed = min(max(2*g.backoff, firstBackoff), lastBackoff), time.Now()
}

func (g *program) backedOff(clock *alarm) bool {
	return g.backoff > 0 && !clock.due(g.crashed, g.backoff)
}

func (p *Pool[P]) mayLaunchLocked(clock *alarm) bool {
	launches := 0
	for _, b := range p.backends {
		if !b.launched && !clock.due(b.born, launchPatience) {
			launches++
		}
	}
	return launches < p.options.MaxLaunches
}
