package ledger

import (
	"slices"

	"github.com/tfpool/tfpool/internal/sharing"
)

// Status is the proxy at one moment. It holds no payload and no variable's value.
type Status struct {
	Dir         string           `json:"dir"`
	Share       sharing.Share    `json:"share"`
	MaxBackends int              `json:"max_backends"`
	MaxMemory   int64            `json:"max_memory_bytes"`
	Providers   []ProviderStatus `json:"providers"`
	Backends    []BackendStatus  `json:"backends"`
	Memory      int64            `json:"memory_bytes"`
	// Runs counts connected CLIs.
	Runs     int           `json:"runs"`
	Waiting  []WaitingCall `json:"waiting"`
	Sessions SessionStatus `json:"sessions"`
	Pool     PoolStatus    `json:"pool"`
	Replies  ReplyStatus   `json:"replies"`
	Schemas  SchemaStatus  `json:"schemas"`
	// IdleSeconds is the time since the last run ended, or zero while one is under way.
	IdleSeconds float64 `json:"idle_seconds"`
	Account     Account `json:"account"`
	// OwnMemory is that of this process and of the runs' own proxies. Memory is the backends'.
	OwnMemory int64 `json:"own_memory_bytes"`
	// Holders are the runs that hold backends, the largest first.
	Holders []Holder `json:"holders"`
}

// ProviderStatus is one served program.
type ProviderStatus struct {
	Source   string `json:"source"`
	Version  string `json:"version"`
	Path     string `json:"path"`
	Protocol int    `json:"protocol"`
}

// BackendStatus is one provider process.
type BackendStatus struct {
	Pid      int    `json:"pid"`
	Provider string `json:"provider"`
	Key      string `json:"key"`
	// State is "starting", "leased", "idle" or "ending".
	State      string `json:"state"`
	Configured bool   `json:"configured"`
	// Width is "portable" or "pinned".
	Width      string  `json:"width"`
	Exclusive  bool    `json:"exclusive"`
	Retired    bool    `json:"retired"`
	AgeSeconds float64 `json:"age_seconds"`
	Memory     int64   `json:"memory_bytes"`
	Runs       int     `json:"runs"`
	Calls      int     `json:"calls"`
	// Sharing is "shared" or "private". Reason says why, once the backend is configured.
	Sharing string `json:"sharing"`
	Reason  string `json:"reason"`
}

// WaitingCall is a call that has no backend yet.
type WaitingCall struct {
	// Pid is the CLI's.
	Pid      int     `json:"pid"`
	Command  string  `json:"command"`
	Provider string  `json:"provider"`
	Seconds  float64 `json:"seconds"`
	// Starting is set if its backend is on the way, and not if it waits for room.
	Starting bool `json:"starting"`
	// For is "max-backends", "max-memory" or "free memory" if it waits for room.
	For string `json:"for"`
}

// SessionStatus counts how sessions got their configured backends.
type SessionStatus struct {
	Hits int `json:"hits"`
	// Misses needed a new backend for a reason that has a cure. They are counted by Miss.Reason.
	Misses map[string]int `json:"misses"`
	// Reasons are the latest distinct misses, oldest first.
	Reasons []Miss `json:"reasons"`
	// Decisions are the latest distinct decisions on who shares, oldest first.
	Decisions []Decision `json:"decisions"`
	// Expected counts the other sessions that got a new backend, such as an apply's, by the same reasons.
	Expected map[string]int `json:"expected"`
}

// Decision says what sessions of a provider got, and why.
type Decision struct {
	Provider string `json:"provider"`
	// Sharing is "shared", "private" or "left to the CLI".
	Sharing string `json:"sharing"`
	Reason  string `json:"reason"`
	Count   int    `json:"count"`
}

// PoolStatus holds totals since the start.
type PoolStatus struct {
	Started int            `json:"started"`
	Hits    int            `json:"hits"`
	OverCap int            `json:"over_cap"`
	Ended   map[string]int `json:"ended"`
}

// ReplyStatus describes the remembered replies.
type ReplyStatus struct {
	Entries int `json:"entries"`
	Bytes   int `json:"bytes"`
	Hits    int `json:"hits"`
	Misses  int `json:"misses"`
}

// SchemaStatus counts the schemas served, once for each run and provider.
type SchemaStatus struct {
	Trimmed int `json:"trimmed"`
	Whole   int `json:"whole"`
	// Reasons are the latest distinct reasons for a whole schema, oldest first.
	Reasons []WholeSchema `json:"reasons"`
}

// WholeSchema says why a run got a schema untrimmed. If that is expected, it has no cure.
type WholeSchema struct {
	Provider string `json:"provider"`
	Reason   string `json:"reason"`
	Cure     string `json:"cure"`
}

// Holder is a run that holds backends, or room for those of its own proxy.
type Holder struct {
	// Pid is the CLI's.
	Pid      int    `json:"pid"`
	Command  string `json:"command"`
	Backends int    `json:"backends"`
}

// Miss says why a session needed a new backend that it could have done without. It holds names, and no value.
type Miss struct {
	Provider string `json:"provider"`
	// Reason is from a fixed set. Detail is such as "environment: BUILD_ID".
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	Cure   string `json:"cure"`
}

// AddTotals adds to s the figures that only grow, and the recent reasons.
func AddTotals(s *Status, other Status) {
	Add(&s.Account, other.Account)
	s.Sessions.Hits += other.Sessions.Hits
	s.Sessions.Expected = Sum(s.Sessions.Expected, other.Sessions.Expected)
	s.Sessions.Misses = Sum(s.Sessions.Misses, other.Sessions.Misses)
	s.Sessions.Reasons = latestOf(s.Sessions.Reasons, other.Sessions.Reasons, reasonsListed)
	for _, d := range other.Sessions.Decisions {
		s.Sessions.Decisions = slices.DeleteFunc(s.Sessions.Decisions, func(old Decision) bool {
			same := old.Provider == d.Provider && old.Sharing == d.Sharing && old.Reason == d.Reason
			if same {
				d.Count += old.Count
			}
			return same
		})
		s.Sessions.Decisions = latestOf(s.Sessions.Decisions, []Decision{d}, decisionsListed)
	}
	s.Pool.Started += other.Pool.Started
	s.Pool.Hits += other.Pool.Hits
	s.Pool.OverCap += other.Pool.OverCap
	s.Pool.Ended = Sum(s.Pool.Ended, other.Pool.Ended)
	s.Replies.Hits += other.Replies.Hits
	s.Replies.Misses += other.Replies.Misses
	s.Schemas.Trimmed += other.Schemas.Trimmed
	s.Schemas.Whole += other.Schemas.Whole
	s.Schemas.Reasons = latestOf(s.Schemas.Reasons, other.Schemas.Reasons, reasonsListed)
}

// latestOf appends newer to a list, and keeps the last few distinct items.
func latestOf[T comparable](list, newer []T, most int) []T {
	list = append(slices.DeleteFunc(list, func(old T) bool { return slices.Contains(newer, old) }), newer...)
	return list[max(0, len(list)-most):]
}
