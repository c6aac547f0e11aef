package proxy

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/packages"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/selection"
	"github.com/tfpool/tfpool/pool"
)

// failureMemory keeps each run from copying a package that cannot be served.
const failureMemory = 10 * time.Second

// catalog serves the packages that workspaces have installed: each once,
// however many workspaces hold it, and only while some run uses it.
type catalog struct {
	proxy  *Proxy
	hasher *packages.Hasher
	annex  *rundir.Annex

	mu     sync.Mutex
	stocks map[string]*stock
}

// stock is one package.
type stock struct {
	name     string
	ready    chan struct{} // closed when provider or err is set
	provider *provider
	err      error

	users  int // guarded by the catalog's mutex
	unused chan struct{}
}

func newCatalog(p *Proxy) *catalog {
	return &catalog{proxy: p, hasher: packages.NewHasher(), annex: p.dir.Annex(p.config.PackageDir), stocks: map[string]*stock{}}
}

// find checks a workspace's package as the CLI would, and returns a provider
// that runs it. Call release when the run has ended.
func (c *catalog) find(ctx context.Context, chosen selection.Provider, env environ.Environ) (*provider, error) {
	program, err := chosen.Executable()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(chosen.Dir, program)
	name := string(chosen.Source) + " at " + path
	var verified *packages.Package
	if !chosen.Overridden() {
		if verified, err = c.hasher.Verify(chosen.Dir, chosen.Hashes); err != nil {
			return nil, err
		}
		name = string(chosen.Source) + " " + verified.Hash
	}
	if _, err := binary.Open(path); err != nil { // no hash covers the mode
		return nil, err
	}
	for _, served := range c.proxy.served() {
		if served.stock == nil && served.source == chosen.Source && served.binary.Is(path) {
			return served, nil
		}
	}

	for retried := false; ; retried = true {
		s := c.take(name, func(s *stock, copyDir *string) (*provider, error) {
			pr := &provider{
				proxy: c.proxy, source: chosen.Source, version: chosen.Version, stock: s,
				profile: c.proxy.profileOf(chosen.Source), socket: c.proxy.dir.ProviderSocket(rand.Text()),
			}
			var err error
			if pr.binary, err = c.place(verified, path, copyDir); err != nil {
				return nil, err
			}
			return pr, pr.open(c.proxy.life, env)
		})
		pr, err := c.await(ctx, s)
		if err != nil || pr.binary.Intact() || retried {
			return pr, err
		}
		c.forget(s) // a cleaner of temp directories got there
		c.release(pr)
	}
}

// place returns the file to run. That is a copy if init could rewrite the
// original, which would fail with "text file busy" under a warm backend.
func (c *catalog) place(verified *packages.Package, path string, copyDir *string) (_ *binary.File, err error) {
	if verified == nil {
		return binary.Open(path)
	}
	dir, fixed := verified.Fixed()
	if !fixed {
		if dir, err = c.annex.NewDir(); err != nil {
			return nil, err
		}
		*copyDir = dir
		if err := verified.CopyTo(dir); err != nil {
			return nil, err
		}
	}
	return binary.OpenKnown(filepath.Join(dir, filepath.Base(path)), verified.Hash)
}

// take counts a user of a stock, which it begins to fill if there is none.
func (c *catalog) take(name string, fill func(s *stock, copyDir *string) (*provider, error)) *stock {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.stocks[name]
	if s == nil {
		s = &stock{name: name, ready: make(chan struct{}), unused: make(chan struct{}, 1)}
		if c.proxy.spawn(func() { c.keep(s, fill) }) {
			c.stocks[name] = s
		} else {
			s.err = pool.ErrClosed
			close(s.ready)
		}
	}
	s.users++
	return s
}

func (c *catalog) await(ctx context.Context, s *stock) (*provider, error) {
	var err error
	select {
	case <-s.ready:
		err = s.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		c.drop(s)
		return nil, err
	}
	return s.provider, nil
}

// keep is a stock's one goroutine.
func (c *catalog) keep(s *stock, fill func(*stock, *string) (*provider, error)) {
	var copyDir string
	s.provider, s.err = fill(s, &copyDir)
	close(s.ready)
	if s.err == nil {
		c.awaitDisuse(s)
		s.provider.withdraw()
	}
	_ = os.RemoveAll(copyDir)
	if s.err != nil {
		select {
		case <-time.After(failureMemory):
		case <-c.proxy.life.Done():
		}
		c.forget(s)
	}
}

func (c *catalog) awaitDisuse(s *stock) {
	for {
		select {
		case <-c.proxy.life.Done():
			return
		case <-s.unused: // the wait begins again
		case <-time.After(c.proxy.config.IdleTimeout):
			c.mu.Lock()
			over := s.users == 0 && len(s.unused) == 0
			if over {
				c.forgetLocked(s)
			}
			c.mu.Unlock()
			if over {
				return
			}
		}
	}
}

func (c *catalog) forget(s *stock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetLocked(s)
}

func (c *catalog) forgetLocked(s *stock) {
	if c.stocks[s.name] == s {
		delete(c.stocks, s.name)
	}
}

// hold counts another user of a provider, as find does.
func (c *catalog) hold(pr *provider) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pr.stock != nil {
		pr.stock.users++
	}
}

func (c *catalog) release(pr *provider) {
	if pr.stock != nil {
		c.drop(pr.stock)
	}
}

func (c *catalog) drop(s *stock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.users--; s.users == 0 && len(s.unused) == 0 {
		s.unused <- struct{}{}
	}
}
