package daemon

import (
	"errors"
	"time"

	"github.com/tfpool/tfpool/internal/rundir"
)

const mendInterval = 500 * time.Millisecond

// mend keeps the daemon reachable when something that cleans up deletes its sockets or its directory.
// A daemon that the shim has started does not outlive its directory: the job that owned it is over.
func (d *daemon) mend(control *rundir.Socket) {
	ticker := time.NewTicker(mendInterval)
	defer ticker.Stop()
	for warned := false; ; {
		select {
		case <-d.drained:
			return
		case <-d.life.Done():
			return
		case <-ticker.C:
		}
		err := d.proxy.Mend(!d.OnDemand)
		if err == nil {
			err = control.Mend()
		}
		if err != nil && !warned {
			d.Log.Warn("the daemon cannot be reached", "error", err)
		}
		warned = err != nil
		if err != nil && d.Controller == nil && (d.OnDemand || errors.Is(err, rundir.ErrInUse)) {
			d.stop()
		}
	}
}
