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
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/workspace"
)

const fallbacksListed = 10

func (d *daemon) admit(w http.ResponseWriter, r *http.Request) {
	var request control.AdmitRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	request.Pid = beginAnswer(w, r)
	if _, from, err := caller.OfPid(request.Pid); err == nil && cli.FlavourOf(from.Program) == cli.Tfpool && !request.HasEntries && d.makeWay("the shim is an earlier release") {
		_ = json.NewEncoder(w).Encode(control.AdmitResponse{Leaving: true})
		return
	}
	var response control.AdmitResponse
	err := d.config.Meet(request.Demands, !d.OnDemand)
	if err == nil && !d.hasNothingToAdd(request.HasEntries) {
		response.Admission, err = d.proxy.Admit(r.Context(), request.Launch)
	}
	if err != nil {
		response.Fallbacks, response.Leaving = []string{err.Error()}, errors.Is(err, server.ErrStopping) && d.leaving.Load()
	}
	for _, reason := range response.Fallbacks {
		if !response.Leaving {
			d.noteFallback(request.Pid, reason)
		}
	}
	_ = json.NewEncoder(w).Encode(response)
}

func (d *daemon) share(w http.ResponseWriter, r *http.Request) {
	var request control.ShareRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || request.Prospect == nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	pid := beginAnswer(w, r)
	defer d.cores.admit(d.proxy.Runs)()
	differs := request.Version != control.Version() || request.Settings != d.fingerprint
	if differs && request.WouldStart && !request.HasEntries && d.makeWay("the shim has another version or other settings") {
		_ = json.NewEncoder(w).Encode(control.ShareResponse{Refusal: server.ErrStopping.Error(), Leaving: true})
		return
	}
	var response control.ShareResponse
	err := d.config.Meet(request.Demands, !d.OnDemand)
	if err == nil && !d.hasNothingToAdd(request.HasEntries) {
		response.Admission, response.Private, err = d.proxy.AdmitShared(r.Context(), pid, request.Prospect)
	}
	if err != nil {
		response = control.ShareResponse{Refusal: err.Error(), Leaving: errors.Is(err, server.ErrStopping) && d.leaving.Load(), Limits: d.limitsOf(request.Prospect)}
	}
	if err != nil && !response.Leaving {
		d.Log.Warn(control.NoDaemonMessage, "pid", pid, "reason", err)
	}
	for _, reason := range response.Fallbacks {
		d.noteFallback(pid, reason)
	}
	_ = json.NewEncoder(w).Encode(response)
}

func (d *daemon) limitsOf(prospect *workspace.Prospect) map[reattach.Source]quota.Limits {
	limits := map[reattach.Source]quota.Limits{}
	for _, candidate := range prospect.Providers {
		if p := d.config.Profile(candidate.Source); p.MaxCalls > 0 || p.MaxCallsPerSecond > 0 {
			limits[candidate.Source] = quota.Limits{Calls: p.MaxCalls, PerSecond: p.MaxCallsPerSecond}
		}
	}
	return limits
}

// makeWay stops a daemon that a shim has started, so that the caller can start its own. It
// reports false, and does nothing, while any run depends on the daemon.
func (d *daemon) makeWay(reason string) bool {
	if !d.OnDemand || !d.proxy.DrainIfUnused() {
		return false
	}
	d.Log.Info("making way for a new daemon", "reason", reason)
	d.leaving.Store(true)
	d.force() // there is nothing to interrupt, and runs with their own proxy need no waiting for
	return true
}

// beginAnswer sends the HTTP header at once to show that the daemon is alive, since
// checking a new provider package can outlast the client's header timeout. It returns the
// caller's pid from the socket's credentials, because the pid that the caller knows may
// belong to another pid namespace.
func beginAnswer(w http.ResponseWriter, r *http.Request) int {
	_ = http.NewResponseController(w).Flush()
	peer, _ := r.Context().Value(peerKey{}).(caller.Peer)
	return peer.Pid
}

// hasNothingToAdd reports whether this daemon is a sidecar and the caller's
// TF_REATTACH_PROVIDERS already points at it.
func (d *daemon) hasNothingToAdd(hasEntries bool) bool {
	return hasEntries && d.config.Proxy.AssumeOwnContext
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
