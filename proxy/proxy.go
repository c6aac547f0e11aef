// Package proxy serves Terraform providers at reattach addresses, and sends each
// session to a pooled process that is configured exactly as its caller asked.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/trim"
	"github.com/tfpool/tfpool/pool"
)

// Proxy is safe for concurrent use.
type Proxy struct {
	config Config
	limits pool.Options
	log    *slog.Logger
	// Exactly one of dir and own is set. A run's own proxy has no directory that could be removed under it.
	dir *rundir.Dir
	own *outbox
	// auditor is nil outside an audit.
	auditor  Auditor
	cache    *cache.Cache
	anchor   *reattach.Anchor
	hasher   key.Hasher
	pool     *pool.Pool[*backend]
	replies  *replies.Store
	catalog  *catalog.Catalog[*provider]
	register *register
	stats    *statistics
	notes    *notes
	tracer   trace.Tracer
	meters   meters
	// life ends when Close begins.
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup
	closing sync.Once
	// interrupted is set by Interrupt.
	interrupted atomic.Bool

	// settling is held while a run's savings move from the run to the statistics, so that no reader misses them.
	settling sync.Mutex

	mu        sync.Mutex
	providers []*provider
	guests    map[*Guest]struct{}
	// formerGuests holds the totals of the guests that have left.
	formerGuests Status
}

// New takes over the directory and returns a Proxy with no providers.
func New(config Config) (*Proxy, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	dir, err := rundir.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	p, err := newProxy(config, nil)
	if err != nil {
		dir.Close()
		return nil, err
	}
	p.dir = dir
	p.catalog.KeepCopies(dir, config.PackageDir, func(err error) {
		p.log.Warn("a package was not copied, so its backends will not stay warm", "error", err)
	})
	return p, nil
}

func newProxy(config Config, own *outbox) (_ *Proxy, err error) {
	var anchor *reattach.Anchor
	if own != nil {
		anchor = reattach.NewThreadAnchor()
	} else if anchor, err = reattach.NewAnchor(); err != nil {
		return nil, err
	}
	var source contextSource = kernelSource{}
	if config.AssumeOwnContext {
		source = &assumedSource{advertisedPid: config.AdvertisedPid}
	}
	log, disk := cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), config.openCache()
	maxLasting := replies.MaxBytes
	if own != nil {
		maxLasting = trim.LargeSchema // its run keeps the trimmed schema and needs the whole one only once
	}
	p := &Proxy{
		config: config, log: log, own: own, anchor: anchor, hasher: key.NewHasher(), cache: disk, replies: replies.New(replies.MaxBytes, maxLasting, disk),
		register: newRegister(source), stats: newStatistics(own.notify), catalog: catalog.New[*provider](catalog.NewHasher(disk), config.IdleTimeout),
		guests: map[*Guest]struct{}{}, notes: newNotes(disk),
		limits: config.limits(),
	}
	p.pool = pool.New[*backend](p.limits)
	p.life, p.end = context.WithCancel(context.Background())
	p.tracer = cmp.Or(config.TracerProvider, trace.TracerProvider(noop.NewTracerProvider())).Tracer(scope)
	if err := p.startMeters(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// socketFor returns the address at which to serve a provider.
func (p *Proxy) socketFor(name string) string {
	if p.dir == nil {
		return "@tfpool-" + rand.Text()
	}
	return p.dir.ProviderSocket(name)
}

// dirPath returns "" for a run's own proxy.
func (p *Proxy) dirPath() string {
	if p.dir == nil {
		return ""
	}
	return p.dir.Path
}

// Reattach returns the value of TF_REATTACH_PROVIDERS that sends a CLI to the providers given to Add.
func (p *Proxy) Reattach() string {
	entries := reattach.Entries{}
	for _, served := range p.served() {
		if served.entry == nil {
			entries.Add(served.source, served.reattachEntry())
		}
	}
	return entries.String()
}

// Recycle forgets all replies and hashes, those on disk too, and replaces all backends. It returns when those
// that no run holds are gone. The others end with their runs, and get no new ones.
func (p *Proxy) Recycle() {
	p.pool.Recycle()
	p.replies.Clear() // second, or an old backend could refill it
	p.catalog.Forget()
	p.notes.memory.Purge()
}

// Mend makes the Proxy's sockets again if something has deleted them. If Dir itself is gone, Mend
// makes that again too, or with mayMakeDir false returns an error. Admit mends the sockets that it hands out.
func (p *Proxy) Mend(mayMakeDir bool) (err error) {
	switch {
	case p.dir == nil:
		return nil
	case mayMakeDir:
		err = p.dir.Mend()
	case !p.dir.StillOurs():
		err = fmt.Errorf("dir %q was removed", p.dir.Path)
	}
	for _, served := range p.served() {
		if err == nil {
			err = served.listener.Mend()
		}
	}
	return err
}

func (p *Proxy) served() []*provider {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.providers)
}

// factsAbout returns what the settings and a profile contribute to the decision on who shares.
func (p *Proxy) factsAbout(of *profile.Profile) sharing.Facts {
	return sharing.Facts{ShareAll: p.config.Share == ShareAll, ShareNone: p.config.Share == ShareNone, Profile: of}
}

// pidLasts reports whether an advertised Pid will stay. That of a killed daemon may be reaped at any moment.
func (p *Proxy) pidLasts(pid int) bool {
	if pid == p.anchor.Pid {
		return true
	}
	id, err := caller.Identify(caller.Peer{Pid: pid, UID: os.Geteuid()})
	return err == nil && id.Running() && reattach.Alive(pid)
}

// spawn starts a goroutine that Close waits for, unless Close has begun.
func (p *Proxy) spawn(task func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return false
	}
	p.tasks.Go(task)
	return true
}

// Close fails the runs that are left, and returns when no process, socket or
// goroutine of the Proxy remains. Call Drain first to spare them.
func (p *Proxy) Close() {
	p.closing.Do(func() {
		p.mu.Lock()
		p.end()
		p.mu.Unlock()
		p.register.refuseNew()
		for _, served := range p.served() {
			served.server.Stop()
		}
		p.meters.stop()
		p.pool.Close()
		p.catalog.Close()
		p.tasks.Wait()
		p.anchor.Close()
		if p.dir != nil {
			p.dir.Close()
		}
	})
}
