package proxy

import (
	"os"
	"strings"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/pool"
)

// Status is the proxy at one moment. It holds no payload and no variable's value.
type Status struct {
	Dir         string           `json:"dir"`
	Share       Share            `json:"share"`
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
	// Account counts a run's savings when the run has ended.
	Account Account `json:"account"`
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

// Status reports what the proxy holds.
func (p *Proxy) Status() Status {
	snapshot := p.pool.Snapshot()
	counts := snapshot.Counts
	status := Status{
		Dir: p.dirPath(), Share: p.config.Share, MaxBackends: p.limits.MaxBackends, MaxMemory: p.limits.MaxMemory,
		Providers: []ProviderStatus{}, Backends: []BackendStatus{}, Waiting: []WaitingCall{},
		Pool:    PoolStatus{Started: counts.Started, Hits: counts.Hits, OverCap: counts.OverCap, Ended: counts.Ended},
		Replies: ReplyStatus(p.replies.Stats()),
	}
	for _, b := range snapshot.Backends {
		status.Memory += b.Memory
		status.Backends = append(status.Backends, statusOf(b))
	}
	for _, served := range p.served() {
		status.Providers = append(status.Providers, ProviderStatus{Source: string(served.source), Version: served.version, Path: served.program.Where(), Protocol: served.protocol.Version})
	}
	p.settling.Lock()
	runs, idle := p.register.connected()
	status.Sessions, status.Schemas, status.Account = p.stats.snapshot()
	p.settling.Unlock()
	commands := map[int]string{}
	for _, r := range runs {
		commands[r.id.Pid] = r.command.Name
	}
	status.Runs, status.IdleSeconds = len(runs), idle.Seconds()
	status.OwnMemory = process.MemoryOf(os.Getpid())
	p.addGuests(&status, commands)
	status.Holders = holdersOf(snapshot.Held, commands)
	for _, w := range snapshot.Waiters {
		source, _, _ := strings.Cut(w.Program, " ")
		status.Waiting = append(status.Waiting, WaitingCall{Pid: w.Owner.Pid, Command: commands[w.Owner.Pid], Provider: source, Seconds: w.Waited.Seconds(), Starting: w.Starting, For: p.nameOf(w.Lacks)})
	}
	return status
}

func statusOf(b pool.Backend[*backend]) BackendStatus {
	status := BackendStatus{
		Pid: b.Process.Pid(), Provider: string(b.Process.provider.source), Key: b.Key, State: string(b.State),
		Configured: b.Process.configured.Load() != nil, Width: b.Process.width.String(), Sharing: string(*b.Process.mode.Load()),
		Exclusive: b.Exclusive, Retired: b.Retired, AgeSeconds: b.Age.Seconds(), Memory: b.Memory, Runs: b.Owners, Calls: b.Calls,
	}
	if reason := b.Process.reason.Load(); reason != nil {
		status.Reason = string(*reason)
	}
	return status
}
