// Package server listens at the reattach addresses, admits runs, and gives each connection to package session.
//
// The daemon and a run's own proxy are both a Server. They differ only in the role that New or NewOwn gives them.
// Package proxy is its public face.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/quota"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/session"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/pool"
)

// Server is safe for concurrent use.
type Server struct {
	role
	config   Config
	log      *slog.Logger
	services *session.Services
	pool     *backend.Pool
	ledger   *ledger.Ledger
	meters   *ledger.Meters
	catalog  *catalog.Catalog[*provider]
	register *register
	// warned holds the warnings about profiles that have been given.
	warned sync.Map
	// life ends when Close begins.
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup
	closing sync.Once

	mu        sync.Mutex
	providers []*provider
	guests    map[*Guest]struct{}
	// formerGuests holds the totals of the guests that have left.
	formerGuests ledger.Status
}

// newServer takes a complete Config.
func newServer(config Config, advice ledger.Settings, r role) (_ *Server, err error) {
	var source contextSource = kernelSource{}
	if config.AssumeOwnContext {
		source = &assumedSource{advertisedPid: config.AdvertisedPid}
	}
	disk, limits := config.openCache(), config.limits()
	advice.Log, advice.IdleTimeout = string(rundir.LogIn(config.Dir)), config.IdleTimeout
	advice.MaxBackends, advice.MaxMemory, advice.MaxBackendMemory = limits.MaxBackends, limits.MaxMemory, limits.MaxBackendMemory
	s := &Server{
		role: r, config: config, log: config.Logger, pool: pool.New[*backend.Backend](limits), ledger: ledger.New(advice, disk, config.Logger, r.outbox.changed),
		catalog: catalog.New[*provider](catalog.NewHasher(disk), config.IdleTimeout), register: newRegister(source), guests: map[*Guest]struct{}{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	tracer := cmp.Or(config.TracerProvider, trace.TracerProvider(noop.NewTracerProvider())).Tracer(spans.Scope)
	s.services = &session.Services{
		Share: config.Share, Limits: limits, InheritsFiles: r.home.backendDir() == nil,
		Observed: config.TracerProvider != nil || config.MeterProvider != nil || r.outbox.keepsCalls,
		Pool:     s.pool, Replies: replies.New(replies.MaxBytes, r.largestLasting, disk), Hasher: key.NewHasher(), Quotas: &quota.Table{},
		Ledger: s.ledger, Log: s.log, Tracer: tracer, Watcher: r.auditor,
		Starter: &backend.Starter{
			Dir: r.home.backendDir(), Cache: disk, Log: s.log, Tracer: tracer, Ledger: s.ledger, FreezeTimeout: config.freezeTimeout, Launcher: r.auditor.Launcher,
		},
		Spawn: s.spawn, Wrote: s.wrote, TrimmedLarge: func() { s.spawn(r.afterLargeSchema) },
		Queued: func(took time.Duration) { s.meters.Queued(took) },
		Measured: func(call ledger.Measurement) {
			s.meters.Called(call)
			r.outbox.noteCall(call)
		},
	}
	if s.meters, err = ledger.StartMeters(config.MeterProvider, s.Status); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// wrote retires the shared backends that a write may have left with stale caches, here and in the daemon.
func (s *Server) wrote(pr *backend.Provider, group string) {
	s.outbox.noteWrite(write{pr.Source, group})
	s.retireAfterWrite(pr.Profile, group)
}

func (s *Server) retireAfterWrite(of *profile.Profile, group string) {
	if !of.CachesNoReads && s.config.Share != sharing.AmongAll {
		s.pool.Retire(group)
	}
}

// Reattach returns the value of TF_REATTACH_PROVIDERS that sends a CLI to the providers given to Add.
func (s *Server) Reattach() string {
	entries := reattach.Entries{}
	for _, served := range s.served() {
		if served.entry == nil {
			entries.Add(served.Source, s.entryFor(served))
		}
	}
	return entries.String()
}

// Recycle forgets all replies and hashes, those on disk too, and replaces all backends. It returns when those
// that no run holds are gone. The others end with their runs, and get no new ones.
func (s *Server) Recycle() {
	s.pool.Recycle()
	s.services.Replies.Clear() // second, or an old backend could refill it
	s.catalog.Forget()
	s.ledger.Forget()
}

// Mend makes the sockets again if something has deleted them. If Dir itself is gone, Mend
// makes that again too, or with mayMakeDir false returns an error.
func (s *Server) Mend(mayMakeDir bool) error {
	var sockets []*rundir.Socket
	for _, served := range s.served() {
		sockets = append(sockets, served.listener)
	}
	return s.home.mend(mayMakeDir, sockets)
}

func (s *Server) served() []*provider {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.providers)
}

// pidLasts reports whether an advertised Pid will stay. That of a killed daemon may be reaped at any moment.
func (s *Server) pidLasts(pid int) bool {
	if pid == s.anchor.Pid {
		return true
	}
	id, err := caller.Identify(caller.Peer{Pid: pid, UID: os.Geteuid()})
	return err == nil && id.Running() && reattach.Alive(pid)
}

// spawn starts a goroutine that Close waits for, unless Close has begun.
func (s *Server) spawn(task func(life context.Context)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.tasks.Go(func() { task(s.life) })
	return true
}

// Close fails the runs that are left, and returns when no process, socket or
// goroutine of the Server remains. Call Drain first to spare them.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.mu.Lock()
		s.end()
		s.mu.Unlock()
		s.register.refuseNew()
		for _, served := range s.served() {
			served.server.Stop()
		}
		s.meters.Stop()
		s.pool.Close()
		s.catalog.Close()
		s.tasks.Wait()
		s.anchor.Close()
		s.home.close()
	})
}
