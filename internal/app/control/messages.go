// Package control is how commands and the shim reach the daemon: the client, the
// messages that it exchanges, and the start of a daemon when none is running.
package control

import (
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/store"
	"github.com/tfpool/tfpool/internal/workspace"
)

// FallbackMessage is in the log for each fallback, whether the daemon or the shim has decided on it.
const FallbackMessage = "falling back to the plain CLI"

// NoDaemonMessage is in the log for each run that the daemon cannot serve.
const NoDaemonMessage = "the daemon cannot serve a run, so its own proxy will"

// Fallbacks count what the daemon has left to the plain CLI.
type Fallbacks struct {
	Count int `json:"count"`
	// Reasons are the latest distinct ones, oldest first.
	Reasons []string `json:"reasons"`
}

// Status is the proxy's status, and the daemon's own.
type Status struct {
	Pid     int    `json:"pid"`
	Version string `json:"version"`
	// MetricsAddress is "" if there is no endpoint.
	MetricsAddress string    `json:"metrics_address"`
	Goroutines     int       `json:"goroutines"`
	Stopping       bool      `json:"stopping"`
	Fallbacks      Fallbacks `json:"fallbacks"`
	ledger.Status
	// UnderWay has the pids of the runs that a stop waits for, for up to DrainSeconds.
	UnderWay     []int   `json:"under_way"`
	DrainSeconds float64 `json:"drain_timeout_seconds"`
	// Store is added by the status command, since the daemon has nothing to do with it.
	Store store.Usage `json:"store"`
}

// AdmitRequest asks the daemon to read a workspace and serve all its providers, as the shims of earlier releases do.
type AdmitRequest struct {
	server.Launch
	Demands settings.Demands `json:"demands"`
	// HasEntries is set if the caller's TF_REATTACH_PROVIDERS already points at this daemon.
	HasEntries bool `json:"has_entries"`
}

// AdmitResponse answers an AdmitRequest.
type AdmitResponse struct {
	server.Admission
	// Leaving is set if the daemon is exiting because it was idle, or to be replaced. The caller should start another.
	Leaving bool `json:"leaving"`
}

// ShareRoute is where the shim asks for shared backends.
const ShareRoute = "/v1/share"

// ShareRequest asks the daemon to serve those of a run's providers that may be shared.
type ShareRequest struct {
	Prospect *workspace.Prospect
	Demands  settings.Demands
	// Version and Settings are the shim's. A daemon that a shim has started makes way if its own differ.
	Version, Settings string
	// WouldStart is false if the shim starts no daemon, or has started one already: two shims could otherwise take turns for ever.
	WouldStart bool
	// HasEntries is set if the caller's TF_REATTACH_PROVIDERS already points at this daemon.
	HasEntries bool
}

// ShareResponse answers a ShareRequest.
type ShareResponse struct {
	server.Admission
	// Private lists the providers for the run's own proxy.
	Private []sharing.Referral
	// Refusal, if set, says why the daemon serves none of them.
	Refusal string
	// Limits, with a Refusal, are those that the daemon's settings put on the run's providers. They hold all the same.
	Limits map[reattach.Source]quota.Limits
	// Leaving is set if the daemon is exiting because it was idle, or to be replaced. The caller should start another.
	Leaving bool
}

// StopReport answers "tfpool stop" once all runs have finished or been interrupted.
type StopReport struct {
	Interrupted []server.InterruptedRun
}
