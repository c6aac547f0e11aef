// Package autostart launches a daemon that keeps nothing of the process that wanted it.
package autostart

// The hidden parts of the command line that a start goes through.
const (
	LaunchCommand = "launch"
	OnDemandFlag  = "on-demand"
)
