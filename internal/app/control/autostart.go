package control

// The hidden command and flag that StartDaemon uses to start a daemon.
const (
	LaunchCommand = "launch"
	OnDemandFlag  = "on-demand"
)
