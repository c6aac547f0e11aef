package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/proxy"
)

const fallbacksListed = 10

func (d *daemon) admit(w http.ResponseWriter, r *http.Request) {
	var request control.AdmitRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	// The kernel's word counts, as the caller may be in another pid namespace.
	peer, _ := r.Context().Value(peerKey{}).(caller.Peer)
	request.Pid = peer.Pid
	// The header shows that the daemon is alive. Checking a new package takes longer.
	_ = http.NewResponseController(w).Flush()
	var response control.AdmitResponse
	err := d.config.Meet(request.Demands, !d.OnDemand)
	if err == nil && (!request.HasEntries || !d.config.Proxy.AssumeOwnContext) { // a sidecar has nothing to add to them
		response.Admission, err = d.proxy.Admit(r.Context(), request.Launch)
	}
	if err != nil {
		response.Fallbacks, response.Leaving = []string{err.Error()}, errors.Is(err, proxy.ErrStopping) && d.leaving.Load()
	}
	for _, reason := range response.Fallbacks {
		if !response.Leaving {
			d.noteFallback(request.Pid, reason)
		}
	}
	_ = json.NewEncoder(w).Encode(response)
}

func (d *daemon) noteFallback(pid int, reason string) {
	d.Log.Warn(control.FallbackMessage, "pid", pid, "reason", reason)
	d.fallbackCounter.Add(context.Background(), 1)
	d.mu.Lock()
	defer d.mu.Unlock()
	reasons := append(slices.DeleteFunc(slices.Clone(d.fallbacks.Reasons), func(old string) bool { return old == reason }), reason)
	d.fallbacks = control.Fallbacks{Count: d.fallbacks.Count + 1, Reasons: reasons[max(0, len(reasons)-fallbacksListed):]}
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
