package daemon

import (
	"runtime"
	"sync"
	"time"
)

// longRun is how long a run has to last before it is worth changing the number of cores, which pauses the program.
const longRun = 300 * time.Millisecond

// cores keeps the daemon on one core while it relays for a single run. A call passes through four
// goroutines, and with a second core to wake for each, a large plan takes a sixth more CPU.
type cores struct {
	mu sync.Mutex
	// admissions may hash a package, which takes all cores.
	admissions int
	// all is the number to go back to, or 0 while all are in use.
	all int
}

// fit is given the number of runs.
func (c *cores) fit(runs int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fitLocked(runs)
}

func (c *cores) fitLocked(runs int) {
	switch one := runs == 1 && c.admissions == 0; {
	case one && c.all == 0:
		c.all = runtime.GOMAXPROCS(1)
	case !one && c.all > 0:
		runtime.GOMAXPROCS(c.all)
		c.all = 0
	}
}

// admit uses all cores, at least until done is called.
func (c *cores) admit(countRuns func() int) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.admissions++
	c.fitLocked(0)
	return func() {
		time.AfterFunc(longRun, func() {
			runs := countRuns()
			c.mu.Lock()
			defer c.mu.Unlock()
			c.admissions--
			c.fitLocked(runs)
		})
	}
}
