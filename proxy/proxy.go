// Package proxy serves Terraform providers at reattach addresses, and sends each
// session to a pooled process that is configured exactly as its caller asked.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/pool"
)

// Share says which runs may use one backend at the same time.
type Share string

const (
	// ShareReads shares among commands that only read. Others get a backend to themselves.
	ShareReads Share = "reads"
	// ShareAll shares among all commands.
	ShareAll Share = "all"
	// ShareNone starts a process for each session.
	ShareNone Share = "none"
)

// What a zero field of Config means.
const (
	DefaultShare        = ShareReads
	DefaultMaxBackends  = 32
	DefaultIdleTimeout  = 15 * time.Minute
	DefaultQueueTimeout = 20 * time.Minute
)

const maxRememberedBytes = 128 << 20

// Config holds a Proxy's settings. The zero value is usable.
type Config struct {
	// Dir holds the sockets. The default is per user.
	Dir          string
	Share        Share
	MaxBackends  int
	IdleTimeout  time.Duration
	QueueTimeout time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

// Proxy is safe for concurrent use.
type Proxy struct {
	config  Config
	log     *slog.Logger
	dir     *rundir.Dir
	anchor  *reattach.Anchor
	hasher  key.Hasher
	pool    *pool.Pool[*backend]
	replies *replies.Store
	tasks   sync.WaitGroup
	closing sync.Once

	mu        sync.Mutex
	providers []*provider
	runs      map[caller.ID]*run
	schemas   SchemaStatus
	closed    bool
	// drained exists once new runs are refused, and is closed when the last one ends.
	drained chan struct{}
}

// New takes over the directory and returns a Proxy with no providers.
func New(config Config) (*Proxy, error) {
	config.Share = cmp.Or(config.Share, DefaultShare)
	config.MaxBackends = cmp.Or(config.MaxBackends, DefaultMaxBackends)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, DefaultIdleTimeout)
	config.QueueTimeout = cmp.Or(config.QueueTimeout, DefaultQueueTimeout)
	if !slices.Contains([]Share{ShareReads, ShareAll, ShareNone}, config.Share) {
		return nil, fmt.Errorf("share is %q: use reads, all or none", config.Share)
	}
	if config.MaxBackends < 0 || config.IdleTimeout < 0 || config.QueueTimeout < 0 {
		return nil, errors.New("a limit is negative: use a positive one, or zero for the default")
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
	return &Proxy{
		config: config, log: log, dir: dir, anchor: anchor,
		hasher: key.NewHasher(), replies: replies.New(maxRememberedBytes), runs: map[caller.ID]*run{},
		pool: pool.New[*backend](pool.Options{
			MaxBackends: config.MaxBackends, IdleTimeout: config.IdleTimeout, QueueTimeout: config.QueueTimeout, Logger: log,
		}),
	}, nil
}

// Reattach returns the value of TF_REATTACH_PROVIDERS that sends a CLI here.
func (p *Proxy) Reattach() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries := reattach.Entries{}
	for _, served := range p.providers {
		entries.Add(served.source, served.protocol.Version, p.anchor.Pid, served.socket)
	}
	return entries.String()
}

// Drain refuses new runs, and waits until those under way have ended or ctx has.
func (p *Proxy) Drain(ctx context.Context) error {
	p.mu.Lock()
	if p.drained == nil {
		p.drained = make(chan struct{})
		if len(p.runs) == 0 {
			close(p.drained)
		}
	}
	drained := p.drained
	p.mu.Unlock()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close fails the runs that are left, and returns when no process, socket or
// goroutine of the Proxy remains. Call Drain first to spare them.
func (p *Proxy) Close() {
	p.closing.Do(func() {
		p.mu.Lock()
		p.closed = true
		providers := p.providers
		p.mu.Unlock()
		for _, served := range providers {
			served.server.Stop()
		}
		p.pool.Close()
		p.tasks.Wait()
		p.anchor.Close()
		p.dir.Close()
	})
}
