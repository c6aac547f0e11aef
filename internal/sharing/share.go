package sharing

// Share says which runs may use one backend at the same time.
type Share string

const (
	// AmongReads shares among commands that only read, through providers that are vouched for.
	AmongReads Share = "reads"
	// AmongAll vouches for every provider, and shares among commands that write too.
	AmongAll Share = "all"
	// AmongNone starts a process for each session.
	AmongNone Share = "none"
)
