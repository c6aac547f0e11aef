package daemon

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/app/control"
)

// interruptTimeout is how long interrupted writes get to return. Old providers ignore the interrupt, and finish first.
const interruptTimeout = 5 * time.Minute

func (d *daemon) answerStop(w http.ResponseWriter, r *http.Request) {
	d.stop()
	if r.URL.Query().Has("force") {
		d.force()
	}
	if !r.URL.Query().Has("report") {
		return
	}
	_ = http.NewResponseController(w).Flush()
	select {
	case <-d.drained:
		_ = json.NewEncoder(w).Encode(control.StopReport{Interrupted: d.interrupted})
	case <-r.Context().Done():
	}
}

// drain waits up to drain-timeout for the runs under way to finish, and then interrupts
// those that depend on the daemon.
func (d *daemon) drain() {
	defer close(d.drained)
	defer d.guardian.Release()
	d.Log.Info("stopping", "runs", d.proxy.Status().Runs)
	ctx, cancel := context.WithTimeout(d.forced, d.config.DrainTimeout)
	defer cancel()
	if d.Controller != nil {
		d.guardian.Outlast(ctx)
	}
	if d.proxy.Drain(ctx) == nil && ctx.Err() == nil {
		return
	}

	ctx, cancel = context.WithTimeout(d.life, interruptTimeout)
	defer cancel()
	var controllersCLIs sync.WaitGroup
	defer controllersCLIs.Wait()
	if d.Controller != nil {
		// The container ends when the daemon does, which would kill even the runs
		// that have their own proxy. Let every CLI save its state first.
		d.guardian.Terminate()
		controllersCLIs.Go(func() { d.guardian.Outlast(ctx) })
	}
	d.interrupted = d.proxy.Interrupt(ctx)
	for _, r := range d.interrupted {
		d.Log.Warn("interrupted a run that may write", "pid", r.Pid, "command", r.Command, "dir", r.Dir)
	}
}
