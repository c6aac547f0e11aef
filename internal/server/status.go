package server

import (
	"os"
	"strings"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
)

// Status reports what the proxy holds.
func (s *Server) Status() ledger.Status {
	snapshot := s.pool.Snapshot()
	counts := snapshot.Counts
	status := ledger.Status{
		Dir: s.home.path(), Share: s.config.Share, MaxBackends: s.services.Limits.MaxBackends, MaxMemory: s.services.Limits.MaxMemory,
		Providers: []ledger.ProviderStatus{}, Backends: []ledger.BackendStatus{}, Waiting: []ledger.WaitingCall{},
		Pool:    ledger.PoolStatus{Started: counts.Started, Hits: counts.Hits, OverCap: counts.OverCap, Ended: counts.Ended},
		Replies: ledger.ReplyStatus(s.services.Replies.Stats()),
	}
	for _, b := range snapshot.Backends {
		status.Memory += b.Memory
		status.Backends = append(status.Backends, backend.StatusOf(b))
	}
	for _, served := range s.served() {
		status.Providers = append(status.Providers, ledger.ProviderStatus{Source: string(served.Source), Version: served.Version, Path: served.Program.Where(), Protocol: served.Protocol.Version})
	}
	runs, idle := s.register.connected()
	status.Sessions, status.Schemas, status.Account = s.ledger.Snapshot()
	commands := map[int]string{}
	for _, r := range runs {
		commands[r.id.Pid] = r.Command.Name
	}
	status.Runs, status.IdleSeconds = len(runs), idle.Seconds()
	status.OwnMemory = process.MemoryOf(os.Getpid())
	s.addGuests(&status, commands)
	status.Holders = holdersOf(snapshot.Held, commands)
	for _, w := range snapshot.Waiters {
		source, _, _ := strings.Cut(w.Program, " ")
		status.Waiting = append(status.Waiting, ledger.WaitingCall{Pid: w.Owner.Pid, Command: commands[w.Owner.Pid], Provider: source, Seconds: w.Waited.Seconds(), Starting: w.Starting, For: s.nameOf(w.Lacks)})
	}
	return status
}

// Account covers this Server's own sessions, and not those of its guests.
func (s *Server) Account() ledger.Account {
	_, _, account := s.ledger.Snapshot()
	return account
}

// Runs counts the runs that are connected to this Server's own addresses.
func (s *Server) Runs() int {
	runs, _ := s.register.connected()
	return len(runs)
}
