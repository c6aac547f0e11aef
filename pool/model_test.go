package pool_test

import (
	"flag"
	"log"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/tfpool/tfpool/pool"
)

func TestMain(m *testing.M) {
	// Defaults that the command line may still override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "80"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// holding is a lease, with the state that its owner expects it to have.
type holding struct {
	*attempt
	calls, kept int
	released    bool
}

type model struct {
	*world
	limit, maxLaunches int
	maxMemory          int64
	elastic            bool
	owners             []*pool.Owner
	waiting            []*attempt
	holdings           []*holding
}

func TestPoolModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{limit: rapid.IntRange(1, 4).Draw(t, "limit")}
			m.maxMemory = rapid.SampledFrom([]int64{0, size / 2, 3 * size, 8 * size}).Draw(t, "max memory")
			m.maxLaunches = rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "max launches")
			m.elastic = rapid.IntRange(0, 3).Draw(t, "elastic") == 0
			m.world = newWorld(pool.Options{
				Elastic:     m.elastic,
				MaxBackends: m.limit, IdleTimeout: time.Minute, MaxMemory: m.maxMemory, MaxBackendMemory: 2 * size,
				MaxLaunches: m.maxLaunches,
			})
			defer m.Close()
			for range 4 {
				m.owners = append(m.owners, m.newOwner())
			}
			t.Repeat(m.actions())
			m.drain(t)
		})
	})
}

func (m *model) actions() map[string]func(*rapid.T) {
	onHolding := func(act func(*holding)) func(*rapid.T) {
		return func(t *rapid.T) {
			if len(m.holdings) > 0 {
				act(m.holdings[rapid.IntRange(0, len(m.holdings)-1).Draw(t, "holding")])
			}
		}
	}
	keys := rapid.SampledFrom([]string{"a", "a", "b", "c", "d", "blank", "unstartable", "unpreparable", "unshareable"})
	return map[string]func(*rapid.T){
		"": m.check,
		"acquire": func(t *rapid.T) {
			r := m.request(keys.Draw(t, "key"), m.owners[rapid.IntRange(0, len(m.owners)-1).Draw(t, "owner")])
			r.Exclusive = rapid.Bool().Draw(t, "exclusive")
			r.MaxAge = rapid.SampledFrom([]time.Duration{0, time.Millisecond, 5 * time.Second}).Draw(t, "max age")
			if r.Key != "blank" {
				r.Adopts = "blank"
			}
			m.waiting = append(m.waiting, m.try(r))
		},
		"cancel": func(t *rapid.T) {
			if len(m.waiting) > 0 {
				m.waiting[rapid.IntRange(0, len(m.waiting)-1).Draw(t, "waiter")].cancel()
			}
		},
		"time": func(t *rapid.T) {
			time.Sleep(rapid.SampledFrom([]time.Duration{closeTime / 2, startTime, startTime, time.Second, time.Minute}).Draw(t, "pause"))
		},
		"retire": func(t *rapid.T) { m.Retire(keys.Draw(t, "group")) },
		"begin": onHolding(func(h *holding) {
			if h.lease.Begin() {
				h.calls++
			}
		}),
		"end": onHolding(func(h *holding) {
			if h.calls > 0 {
				h.calls--
				h.lease.End()
			}
		}),
		"keep or drop": onHolding(func(h *holding) {
			if h.kept > 0 {
				h.kept--
				h.lease.Drop()
			} else if h.calls > 0 {
				h.kept++
				h.lease.Keep()
			}
		}),
		"release": onHolding(func(h *holding) { h.released = true; h.lease.Release() }),
		"leak":    onHolding(func(h *holding) { h.lease.Process().memory.Add(size * 2 / 3) }),
		"recycle": func(*rapid.T) { m.Recycle() },
		"crash":   onHolding(func(h *holding) { h.lease.Process().exit() }),
	}
}

func (m *model) collect() {
	m.waiting = slices.DeleteFunc(m.waiting, func(a *attempt) bool {
		if a.waiting() {
			return false
		}
		if a.err == nil {
			m.holdings = append(m.holdings, &holding{attempt: a, calls: 1})
		}
		return true
	})
	m.holdings = slices.DeleteFunc(m.holdings, func(h *holding) bool { return h.released && h.calls == 0 })
}

func (m *model) check(t *rapid.T) {
	synctest.Wait()
	m.collect()
	snapshot := m.Snapshot()
	live, peak := m.count(0)
	if !m.elastic && peak > m.limit+snapshot.Counts.OverCap {
		t.Fatalf("%d processes under a cap of %d", peak, m.limit)
	}
	for _, h := range m.holdings {
		p := h.lease.Process()
		if *p.key.Load() != h.Key {
			t.Fatalf("a lease for %q is on a backend for %q", h.Key, *p.key.Load())
		}
		if (h.calls > 0 || h.kept > 0 || m.elastic) && p.closed.Load() && !exited(p) {
			t.Fatalf("a backend was ended with %d calls and %d states", h.calls, h.kept)
		}
		if h.Exclusive && slices.ContainsFunc(m.holdings, func(o *holding) bool { return o.lease.Process() == p && o.Owner != h.Owner }) {
			t.Fatalf("an exclusive backend has two owners")
		}
	}
	inTransit := live > len(snapshot.Backends) || slices.ContainsFunc(snapshot.Backends, func(b pool.Backend[*process]) bool {
		return b.State == pool.Starting || b.State == pool.Ending
	})
	if !inTransit && m.hasRoom(snapshot) && slices.ContainsFunc(m.waiting, func(a *attempt) bool { return !m.mayBeHeldBack(a, snapshot) }) {
		t.Fatalf("somebody waits while there is room: %+v", snapshot)
	}
	var lendable int64
	for _, b := range snapshot.Backends {
		if !b.Retired {
			lendable += b.Memory
		}
	}
	if m.maxMemory > 0 && lendable > m.maxMemory {
		t.Fatalf("backends of %d bytes are lent under a limit of %d", lendable, m.maxMemory)
	}
}

// hasRoom reports that one more backend fits beside those in use, even if all of them
// grew to the most that the pool may reserve for one.
func (m *model) hasRoom(snapshot pool.Snapshot[*process]) bool {
	reserve := min(2*size, m.maxMemory/2)
	slots, memory := 1, reserve
	for _, b := range snapshot.Backends {
		if b.State != pool.Idle {
			slots, memory = slots+1, memory+max(b.Memory, reserve)
		}
	}
	return (m.elastic || slots <= m.limit) && (m.maxMemory == 0 || memory <= m.maxMemory)
}

// mayBeHeldBack reports the two reasons to wait while there is room: the program has
// just crashed at start, or its first backends are too young to show how large they get.
func (m *model) mayBeHeldBack(a *attempt, snapshot pool.Snapshot[*process]) bool {
	young := 0
	for _, b := range snapshot.Backends {
		if b.Age < 10*time.Second && b.Process.program == a.Program {
			young++
		}
	}
	return a.Program == "u" || m.maxLaunches > 0 && young >= m.maxLaunches // only keys that begin with "un" fail
}

func exited(p *process) bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// drain lets every holder finish. Every waiter must then be served, and the pool must empty.
func (m *model) drain(t *rapid.T) {
	for range len(m.waiting) + 1 {
		for _, h := range m.holdings {
			for ; h.calls > 0; h.calls-- {
				h.lease.End()
			}
			h.released = true
			h.lease.Release()
		}
		time.Sleep(4 * time.Second)
		m.check(t)
	}
	time.Sleep(2 * time.Minute)
	if live, _ := m.count(0); live != 0 || len(m.waiting) != 0 {
		t.Fatalf("%d processes and %d waiters are left", live, len(m.waiting))
	}
}
