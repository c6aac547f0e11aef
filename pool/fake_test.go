package pool_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/pool"
)

// Starts and teardowns take time, so that tests can act in the middle of them.
const (
	startTime = 30 * time.Millisecond
	closeTime = 20 * time.Millisecond
)

// size is the memory of a new process.
const size = 100

var errBroken = errors.New("broken")

type process struct {
	world   *world
	pid     int
	program string
	key     atomic.Pointer[string]
	done    chan struct{}
	exit    func()
	memory  atomic.Int64
	holds   atomic.Bool
	closed  atomic.Bool // Close has begun
}

func (p *process) Holds() bool   { return p.holds.Load() }
func (p *process) Memory() int64 { return p.memory.Load() }

func (p *process) Pid() int {
	p.world.looks.Add(1)
	return p.pid
}

func (p *process) Done() <-chan struct{} {
	p.world.looks.Add(1)
	return p.done
}

func (p *process) Close(string) {
	if p.closed.Swap(true) {
		panic("closed twice")
	}
	time.Sleep(closeTime)
	p.exit()
	p.world.count(-1)
}

// world is a pool of fake processes, in a synctest bubble.
type world struct {
	*pool.Pool[*process]
	lastPid atomic.Int32
	// looks counts the calls of Pid and Done.
	looks atomic.Int64

	mu         sync.Mutex
	live, peak int
}

func newWorld(options pool.Options) *world { return &world{Pool: pool.New[*process](options)} }

func (w *world) count(change int) (live, peak int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.live += change
	w.peak = max(w.peak, w.live)
	return w.live, w.peak
}

func (w *world) newOwner(ancestors ...int) *pool.Owner {
	return &pool.Owner{Pid: int(w.lastPid.Add(1)), Ancestors: ancestors}
}

type (
	request = pool.Request[*process]
	lease   = pool.Lease[*process]
)

// request returns a Request that misbehaves if the key is "unstartable", "unpreparable",
// "unshareable" or "hangs".
func (w *world) request(key string, owner *pool.Owner) request {
	return request{
		Key: key, Owner: owner, Group: key, Program: key[:1],
		Start: func(context.Context) (*process, error) {
			w.count(+1)
			time.Sleep(startTime / 2)
			if key == "unstartable" {
				w.count(-1)
				return nil, errBroken
			}
			p := &process{world: w, program: key[:1], pid: int(w.lastPid.Add(1)), done: make(chan struct{})}
			p.memory.Store(size)
			p.exit = sync.OnceFunc(func() { close(p.done) })
			return p, nil
		},
		Prepare: func(ctx context.Context, p *process) (bool, error) {
			if previous := p.key.Swap(&key); previous != nil && *previous != "blank" {
				panic("prepared twice")
			}
			time.Sleep(startTime / 2)
			switch key {
			case "unpreparable":
				return true, errBroken
			case "hangs":
				<-ctx.Done()
				return true, ctx.Err()
			}
			return key != "unshareable", nil
		},
	}
}

// attempt is an Acquire in a goroutine of its own.
type attempt struct {
	request
	cancel func()
	done   chan struct{}
	lease  *lease
	err    error
}

func (w *world) try(r request) *attempt {
	ctx, cancel := context.WithCancel(context.Background())
	a := &attempt{request: r, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		defer cancel()
		a.lease, a.err = w.Acquire(ctx, r)
	}()
	synctest.Wait()
	return a
}

func (a *attempt) waiting() bool {
	synctest.Wait()
	select {
	case <-a.done:
		return false
	default:
		return true
	}
}

func (a *attempt) failed(with error) bool { return !a.waiting() && errors.Is(a.err, with) }

// wait returns the lease, with its first call still in flight.
func (a *attempt) wait() *lease {
	<-a.done
	if a.err != nil {
		panic(a.err)
	}
	return a.lease
}

func (w *world) hold(key string) *lease { return w.try(w.request(key, w.newOwner())).wait() }

// use holds a backend for one call, and returns its process.
func (w *world) use(key string) *process {
	l := w.hold(key)
	finish(l)
	return l.Process()
}

func finish(l *lease) {
	l.End()
	l.Release()
}

func ended(p *process) bool {
	synctest.Wait()
	return p.closed.Load()
}
