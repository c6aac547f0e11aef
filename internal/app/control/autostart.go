package control

// The hidden parts of the command line that a start goes through.
const (
	LaunchCommand = "launch"
	OnDemandFlag  = "on-demand"
)
