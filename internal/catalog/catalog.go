// Package catalog checks provider packages against lock files, and serves each
// package once, however many workspaces have installed it.
package catalog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/rundir"
)

// failureMemory is how long a failure to serve or to copy a package is remembered, so that
// each run does not try again.
const failureMemory = 10 * time.Second

var errClosed = errors.New("tfpool is stopping")

// Server is whatever serves one package.
type Server interface {
	// Withdraw is called when no run has used the package for the idle timeout.
	Withdraw()
}

// Catalog is safe for concurrent use.
type Catalog[S Server] struct {
	*Hasher
	copier      *copier // nil if packages are run in place
	idleTimeout time.Duration
	life        context.Context
	end         context.CancelFunc
	tasks       sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*Entry[S]
}

// Entry is one package that is served, with a count of its users.
type Entry[S Server] struct {
	Server  S
	Program Program

	verified *packageProgram // nil for a development override
	catalog  *Catalog[S]
	name     string
	ready    chan struct{} // closed when Server or err is set
	err      error
	users    int           // guarded by the catalog's mutex
	unused   chan struct{} // gets a value when the last user leaves
}

// Open begins to serve an Entry's Program.
type Open[S Server] func(context.Context, *Entry[S]) (S, error)

// New returns an empty Catalog that runs packages where they are installed.
func New[S Server](hasher *Hasher, idleTimeout time.Duration) *Catalog[S] {
	c := &Catalog[S]{Hasher: hasher, idleTimeout: idleTimeout, entries: map[string]*Entry[S]{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// KeepCopies makes the Catalog copy each package, so that its backends can stay warm. The copies
// go into packageDir, or a default place if that is "". Call it before anything else.
func (c *Catalog[S]) KeepCopies(dir *rundir.Dir, packageDir string, warn func(error)) {
	c.copier = &copier{dir: newCopyDir(dir, packageDir), spawn: c.spawn, warn: warn}
}

func (c *Catalog[S]) spawn(task func(context.Context)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.tasks.Go(func() { task(c.life) })
	}
	return c.life.Err() == nil
}

// Close withdraws every package and removes the copies.
func (c *Catalog[S]) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.tasks.Wait()
	if c.copier != nil {
		c.copier.dir.Remove()
	}
}

// Acquire returns the Entry of an installed package, and calls open if there is none
// yet. Release the Entry when the run has ended.
func (c *Catalog[S]) Acquire(ctx context.Context, installed Installed, open Open[S]) (*Entry[S], error) {
	e := c.join(installed, open)
	select {
	case <-e.ready:
	case <-ctx.Done():
		e.leave()
		return nil, context.Cause(ctx)
	}
	if e.err != nil {
		e.leave()
		return nil, e.err
	}
	if e.verified != nil {
		e.verified.addOriginal(installed.verified)
	}
	return e, nil
}

// join counts one more user of a package's Entry, which it creates if need be.
func (c *Catalog[S]) join(installed Installed, open Open[S]) *Entry[S] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[installed.name]
	if e == nil {
		e = &Entry[S]{catalog: c, name: installed.name, ready: make(chan struct{}), unused: make(chan struct{}, 1)}
		if c.life.Err() == nil {
			c.entries[e.name] = e
			c.tasks.Go(func() { c.serve(e, installed, open) })
		} else {
			e.err = errClosed
			close(e.ready)
		}
	}
	e.users++
	return e
}

// serve is an Entry's one goroutine.
func (c *Catalog[S]) serve(e *Entry[S], installed Installed, open Open[S]) {
	if installed.verified == nil {
		e.Program, e.err = c.Open(installed.Path)
	} else {
		e.verified = newPackageProgram(installed, c.Hasher, c.copier)
		e.verified.addOriginal(installed.verified)
		e.Program = e.verified
	}
	if e.err == nil {
		e.Server, e.err = open(c.life, e)
	}
	close(e.ready)
	if e.err == nil {
		c.awaitIdleTimeout(e)
		e.Server.Withdraw()
	}
	if e.verified != nil {
		e.verified.removeCopy()
	}
	if e.err != nil {
		select {
		case <-time.After(failureMemory):
		case <-c.life.Done():
		}
		c.forget(e)
	}
}

func (c *Catalog[S]) awaitIdleTimeout(e *Entry[S]) {
	for {
		select {
		case <-c.life.Done():
			return
		case <-e.unused: // the wait begins again
		case <-time.After(c.idleTimeout):
			c.mu.Lock()
			over := e.users == 0 && len(e.unused) == 0
			if over {
				c.forgetLocked(e)
			}
			c.mu.Unlock()
			if over {
				return
			}
		}
	}
}

func (c *Catalog[S]) forget(e *Entry[S]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetLocked(e)
}

func (c *Catalog[S]) forgetLocked(e *Entry[S]) {
	if c.entries[e.name] == e {
		delete(c.entries, e.name)
	}
}

// Retain counts one more user. A nil Entry stands for a program that is not in the catalog.
func (e *Entry[S]) Retain() {
	if e == nil {
		return
	}
	e.catalog.mu.Lock()
	defer e.catalog.mu.Unlock()
	e.users++
}

// Release undoes one Acquire or Retain.
func (e *Entry[S]) Release() {
	if e == nil {
		return
	}
	if e.verified != nil {
		e.verified.beginCopy()
	}
	e.leave()
}

func (e *Entry[S]) leave() {
	e.catalog.mu.Lock()
	defer e.catalog.mu.Unlock()
	if e.users--; e.users == 0 && len(e.unused) == 0 {
		e.unused <- struct{}{}
	}
}
