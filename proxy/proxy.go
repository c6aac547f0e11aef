// Package proxy serves Terraform providers at reattach addresses, and sends each
// session to a pooled process that is configured exactly as its caller asked.
package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/pool"
)

const maxRememberedBytes = 128 << 20

// Proxy is safe for concurrent use.
type Proxy struct {
	config  Config
	log     *slog.Logger
	dir     *rundir.Dir
	anchor  *reattach.Anchor
	hasher  key.Hasher
	pool    *pool.Pool[*backend]
	replies *replies.Store
	catalog *catalog
	tracer  trace.Tracer
	meters  meters
	// endings holds why the last backend of a key ended.
	endings *lru.Cache[string, string]
	// life ends when Close begins.
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup
	closing sync.Once
	// connections numbers the runs whose process is not known.
	connections atomic.Uint64

	mu        sync.Mutex
	providers []*provider
	runs      map[caller.ID]*run
	admitted  map[caller.ID]standpoint
	// lastActive is when a run or an admission last ended.
	lastActive time.Time
	sessions   SessionStatus
	schemas    SchemaStatus
	// drained exists once new runs are refused, and is closed when the last one ends.
	drained chan struct{}
}

// New takes over the directory and returns a Proxy with no providers.
func New(config Config) (*Proxy, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))

	dir, err := rundir.Open(cmp.Or(config.Dir, rundir.Default()))
	if err != nil {
		return nil, err
	}
	anchor, err := reattach.NewAnchor()
	if err != nil {
		dir.Close()
		return nil, err
	}
	p := &Proxy{
		config: config, log: log, dir: dir, anchor: anchor, hasher: key.NewHasher(), replies: replies.New(maxRememberedBytes),
		runs: map[caller.ID]*run{}, admitted: map[caller.ID]standpoint{}, lastActive: time.Now(),
		pool: pool.New[*backend](pool.Options{
			MaxBackends: config.MaxBackends, IdleTimeout: config.IdleTimeout, QueueTimeout: config.QueueTimeout, Logger: log,
			MaxMemory: config.MaxMemory, MaxBackendMemory: config.MaxBackendMemory, MaxLaunches: 2 * runtime.GOMAXPROCS(0),
		}),
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.catalog = newCatalog(p)
	p.tracer = cmp.Or(config.TracerProvider, trace.TracerProvider(noop.NewTracerProvider())).Tracer(scope)
	p.endings, _ = lru.New[string, string](rememberedEndings) // only a size below one is an error
	p.sessions.Misses = map[string]int{}
	if err := p.startMeters(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Reattach returns the value of TF_REATTACH_PROVIDERS that sends a CLI to the providers given to Add.
func (p *Proxy) Reattach() string {
	entries := reattach.Entries{}
	for _, served := range p.served() {
		if served.stock == nil {
			entries.Add(served.source, served.entry())
		}
	}
	return entries.String()
}

// Recycle forgets all replies and replaces all backends. It returns when those
// that no run holds are gone. The others end with their runs, and get no new ones.
func (p *Proxy) Recycle() {
	p.pool.Recycle()
	p.replies.Clear() // second, or an old backend could refill it
}

func (p *Proxy) served() []*provider {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.providers)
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
		for _, served := range p.served() {
			served.server.Stop()
		}
		p.meters.stop()
		p.pool.Close()
		p.tasks.Wait()
		p.catalog.annex.Remove()
		p.anchor.Close()
		p.dir.Close()
	})
}
