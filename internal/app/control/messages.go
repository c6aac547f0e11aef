// Package control is how commands and the shim reach the daemon: the client, the
// messages that it exchanges, and the start of a daemon when none is running.
package control

import (
	"github.com/tfpool/tfpool/internal/app/settings"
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

// Status is the proxy's status, and the daemon's own.
type Status struct {
	Pid     int    `json:"pid"`
	Version string `json:"version"`
	// MetricsAddress is "" if there is no endpoint.
	MetricsAddress string    `json:"metrics_address"`
	Goroutines     int       `json:"goroutines"`
	Stopping       bool      `json:"stopping"`
	Fallbacks      Fallbacks `json:"fallbacks"`
	proxy.Status
}

// AdmitRequest asks the daemon to serve a run.
type AdmitRequest struct {
	proxy.Launch
	Demands settings.Demands `json:"demands"`
	// HasEntries is set if the caller's TF_REATTACH_PROVIDERS already points at this daemon.
	HasEntries bool `json:"has_entries"`
}

// AdmitResponse answers an AdmitRequest.
type AdmitResponse struct {
	proxy.Admission
	// Leaving is set if the daemon is exiting because it was idle. The caller should start another.
	Leaving bool `json:"leaving"`
}
