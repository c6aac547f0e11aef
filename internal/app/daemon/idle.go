package daemon

import (
	"runtime/debug"
	"time"
)

const idleCheckInterval = 2 * time.Second

// returnMemoryWhenIdle hands back the buffers of large messages once runs stop
// coming. An idle Go program would keep them for minutes.
func (d *daemon) returnMemoryWhenIdle() {
	ticker := time.NewTicker(idleCheckInterval)
	defer ticker.Stop()
	previous, returnedAt := 0, 0
	for {
		select {
		case <-d.stopping.Done():
			return
		case <-ticker.C:
		}
		status := d.proxy.Status()
		d.cores.fit(d.proxy.Runs()) // for the runs that end, and those that come without the shim
		work := status.Replies.Hits + status.Replies.Misses + status.Pool.Hits + status.Pool.Started
		if status.Runs == 0 && work == previous && work != returnedAt {
			debug.FreeOSMemory()
			returnedAt = work
		}
		previous = work
	}
}

// exitWhenIdle stops the daemon after twice idle-timeout with no run. Backends end after
// one idle-timeout, but the cached replies are still useful after that.
func (d *daemon) exitWhenIdle() {
	limit := 2 * d.config.Proxy.IdleTimeout
	for idle := time.Duration(0); idle < limit; idle = time.Duration(d.proxy.Status().IdleSeconds * float64(time.Second)) {
		select {
		case <-d.stopping.Done():
			return
		case <-time.After(limit - idle):
		}
	}
	d.leaving.Store(true)
	d.stop()
}
