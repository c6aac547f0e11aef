package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/recent"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/proxy"
)

// FallbackMessage is in the log for each fallback, whether the daemon or the shim has decided on it.
const FallbackMessage = "falling back to the plain CLI"

// Fallbacks count what the daemon has left to the plain CLI.
type Fallbacks struct {
	Count int `json:"count"`
	// Reasons are the latest distinct ones, oldest first.
	Reasons []string `json:"reasons"`
}

// Application asks for a run to be admitted.
type Application struct {
	proxy.Launch
	Demands settings.Demands `json:"demands"`
	// HasEntries is set if the caller's variable leads to this daemon already.
	HasEntries bool `json:"has_entries"`
}

// Verdict answers an Application.
type Verdict struct {
	proxy.Admission
	// Leaving asks the caller to start another daemon.
	Leaving bool `json:"leaving"`
}

func (d *daemon) admit(w http.ResponseWriter, r *http.Request) {
	var application Application
	if err := json.NewDecoder(r.Body).Decode(&application); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	// The kernel's word counts, as the caller may be in another pid namespace.
	peer, _ := r.Context().Value(peerKey{}).(caller.Peer)
	application.Pid = peer.Pid
	// The header shows that the daemon is alive. Checking a new package takes longer.
	_ = http.NewResponseController(w).Flush()
	var verdict Verdict
	err := d.config.Meet(application.Demands, !d.OnDemand)
	if err == nil && (!application.HasEntries || !d.config.Proxy.AssumeOwnContext) { // a sidecar has nothing to add to them
		verdict.Admission, err = d.proxy.Admit(r.Context(), application.Launch)
	}
	if err != nil {
		verdict.Fallbacks, verdict.Leaving = []string{err.Error()}, errors.Is(err, proxy.ErrStopping) && d.leaving.Load()
	}
	for _, reason := range verdict.Fallbacks {
		if !verdict.Leaving {
			d.noteFallback(application.Pid, reason)
		}
	}
	_ = json.NewEncoder(w).Encode(verdict)
}

func (d *daemon) noteFallback(pid int, reason string) {
	d.Log.Warn(FallbackMessage, "pid", pid, "reason", reason)
	d.fallbackCounter.Add(context.Background(), 1)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fallbacks = Fallbacks{Count: d.fallbacks.Count + 1, Reasons: recent.Add(d.fallbacks.Reasons, reason)}
}

func (d *daemon) countFallbacks(provider metric.MeterProvider) (err error) {
	meter := cmp.Or(provider, metric.MeterProvider(noop.NewMeterProvider())).Meter("github.com/tfpool/tfpool")
	d.fallbackCounter, err = meter.Int64Counter("tfpool.fallbacks", metric.WithUnit("{fallback}"),
		metric.WithDescription("Runs or providers that the daemon left to the plain CLI."))
	if err == nil {
		d.fallbackCounter.Add(context.Background(), 0) // so that the first one shows as an increase
	}
	return err
}
