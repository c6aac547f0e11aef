package pool_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfpool/tfpool/pool"
)

func TestAnElasticPoolEndsTheIdleAndThenGoesOver(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 2, Elastic: true}, func(w *world, expect func(bool, string)) {
		idle, quiet := w.use("idle"), w.hold("quiet")
		quiet.End()
		began := time.Now()
		more := []*lease{w.hold("a"), w.hold("b"), w.hold("c")}
		expect(ended(idle) && time.Since(began) == 3*startTime, "nobody waited")
		time.Sleep(time.Hour)
		expect(quiet.Begin(), "nothing was taken back")
		for _, l := range append(more, quiet) {
			finish(l)
		}
		time.Sleep(time.Second)
		expect(len(w.Snapshot().Backends) == 2, "afterwards the limit holds again")
	})
}

func TestOnlyAnOwnerThatHoldsNothingWaitsForMemory(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: size, MaxLaunches: 1}, func(w *world, expect func(bool, string)) {
		owner := w.newOwner()
		first := w.try(w.request("a1", owner)).wait()
		newcomer := w.try(w.request("a2", w.newOwner()))
		began := time.Now()
		second, nested := w.try(w.request("a3", owner)).wait(), w.try(w.request("a4", w.newOwner(owner.Pid))).wait()
		expect(time.Since(began) == 2*startTime, "the owner and its child go ahead")
		second.End()
		time.Sleep(time.Hour)
		expect(newcomer.waiting() && w.Snapshot().Waiters[0].Lacks == pool.ShortOfMemory && second.Begin(), "nothing is taken back for memory")
		for _, l := range []*lease{first, second, nested} {
			finish(l)
		}
		newcomer.wait()
	})
}

func TestWithFreeMemoryARequestWaitsOnlyIfThatIsShort(t *testing.T) {
	var free atomic.Int64
	inWorld(t, pool.Options{MaxMemory: size, FreeMemory: free.Load, QueueTimeout: time.Hour}, func(w *world, expect func(bool, string)) {
		free.Store(10 * size)
		w.hold("a1")
		w.hold("a2")
		free.Store(0)
		waiter := w.try(w.request("a3", w.newOwner()))
		time.Sleep(time.Minute)
		expect(waiter.waiting(), "it waits while memory is short")
		free.Store(10 * size)
		waiter.wait()
		free.Store(0)
		began := time.Now()
		w.hold("a4")
		expect(time.Since(began) == time.Hour+startTime, "a long wait ends in a start, and not in an error")
	})
}

func TestABackendThatHoldsSomethingIsNotTakenBack(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		owner := w.newOwner()
		holder := w.try(w.request("a", owner)).wait()
		holder.Process().holds.Store(true)
		holder.End()
		other := w.try(w.request("b", w.newOwner()))
		time.Sleep(time.Hour)
		expect(other.waiting(), "another owner waits")
		other.cancel()
		w.try(w.request("c", owner)).wait()
		expect(holder.Begin() && w.Snapshot().Counts.OverCap == 1, "its own owner goes over the cap")
	})
}

func TestAnOptionalRequestTakesOnlyRoomThatNobodyWants(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 2}, func(w *world, expect func(bool, string)) {
		optional := func(key string) *attempt {
			r := w.request(key, w.newOwner())
			r.Optional = true
			return w.try(r)
		}
		idle, quiet := w.use("idle"), w.hold("quiet")
		quiet.End()
		time.Sleep(time.Minute)
		optional("a").wait()
		expect(ended(idle) && optional("b").failed(pool.ErrNoRoom) && quiet.Begin(), "the idle one's slot, and no other")
	})
}

func TestARequestMayResizeThePoolBeforeAnythingIsTakenBack(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		owner := w.newOwner()
		quiet := w.try(w.request("a", owner)).wait()
		quiet.End()
		time.Sleep(time.Minute)
		r := w.request("b", owner)
		r.Waits = func() {
			time.Sleep(time.Minute)
			w.Resize(func(_, wanted int) int { return wanted })
		}
		w.try(r).wait()
		expect(!ended(quiet.Process()), "both have a slot")
		expect(w.Resize(func(present, _ int) int { return present - 1 }) == 2 && ended(quiet.Process()), "a smaller pool takes the quiet one back")
	})
}
