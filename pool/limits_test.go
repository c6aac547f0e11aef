package pool_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tfpool/tfpool/pool"
)

func TestABackendOverItsMemoryLimitServesItsHolderAndNoOther(t *testing.T) {
	inWorld(t, pool.Options{MaxBackendMemory: 2 * size}, func(w *world, expect func(bool, string)) {
		holder := w.hold("a")
		holder.Process().memory.Store(3 * size)
		time.Sleep(time.Second)
		expect(w.use("a") != holder.Process() && !ended(holder.Process()), "replaced, and still there")
		finish(holder)
		expect(ended(holder.Process()), "ended with its lease")
	})
}

func TestAdmissionReservesThePeak(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: 5 * size / 2}, func(w *world, expect func(bool, string)) {
		idle := w.use("a0")
		first, second, third := w.try(w.request("a1", w.newOwner())), w.try(w.request("a2", w.newOwner())), w.try(w.request("a3", w.newOwner()))
		time.Sleep(time.Minute)
		expect(ended(idle) && !first.waiting() && !second.waiting() && third.waiting(), "two fit")
		finish(first.wait())
		third.wait()
		_, peak := w.count(0)
		expect(peak == 2, "never more")
	})
}

func TestALimitBelowOneBackendStillLetsRunsFinish(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: size / 2}, func(w *world, expect func(bool, string)) {
		keeper := w.hold("a1")
		keeper.Keep()
		next := w.try(w.request("a2", w.newOwner()))
		time.Sleep(time.Minute)
		expect(next.waiting(), "a call in flight may yet free memory")
		keeper.End()
		expect(next.wait() != nil && !ended(keeper.Process()), "admitted once none is")
	})
}

func TestGrowthEvictsTheIdleAndThenRetiresTheLargest(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: 4 * size}, func(w *world, expect func(bool, string)) {
		idle, small, large := w.use("a"), w.hold("b"), w.hold("c")
		large.Process().memory.Store(3 * size)
		time.Sleep(time.Second)
		expect(ended(idle) && w.use("c") == large.Process(), "the idle one went first")
		large.Process().memory.Store(7 * size / 2)
		time.Sleep(time.Second)
		finish(small)
		finish(large)
		expect(ended(large.Process()), "then the largest")
	})
}

func TestABurstIsLaunchedAFewAtATimeInOrder(t *testing.T) {
	inWorld(t, pool.Options{MaxLaunches: 2}, func(w *world, expect func(bool, string)) {
		var burst []*attempt
		for i := range 10 { // each is another program
			burst = append(burst, w.try(w.request(fmt.Sprint(i), w.newOwner())))
		}
		expect(w.Snapshot().Counts.Started == 2, "two launches")
		burst[5].wait()
		expect(!burst[3].waiting() && burst[6].waiting(), "in order")
	})
}

func TestAProgramThatCrashesAtStartIsBackedOff(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		for began := time.Now(); time.Since(began) < time.Minute; {
			<-w.try(w.request("unstartable", w.newOwner())).done
		}
		expect(w.Snapshot().Counts.Started < 30, "few starts in a minute")
		began := time.Now()
		w.use("another program")
		expect(time.Since(began) == startTime, "other programs are not held up")
		w.use("unharmed, though the same program")
		began = time.Now()
		w.use("unharmed too")
		expect(time.Since(began) == startTime, "a success ends the backoff")
	})
}

func TestABusyKeyDoesNotStarveAWaiter(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		current := w.hold("hot")
		starved := w.try(w.request("cold", w.newOwner()))
		for turn := 0; turn < 100 && starved.waiting(); turn++ {
			next := w.try(w.request("hot", w.newOwner()))
			time.Sleep(100 * time.Millisecond)
			finish(current)
			if next.waiting() {
				time.Sleep(time.Second)
				break
			}
			current = next.wait()
		}
		expect(!starved.waiting(), "served")
	})
}

func TestRecycleSparesWhatIsHeld(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		idle, held := w.use("a"), w.hold("b")
		w.Recycle()
		expect(exited(idle) && held.Begin() && w.use("b") != held.Process(), "the idle one is gone, and the held one is lent no more")
	})
}

func TestOneGiantDoesNotKeepItsProgramOut(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: 10 * size, QueueTimeout: time.Minute}, func(w *world, expect func(bool, string)) {
		slow, giant := w.hold("a1"), w.hold("a2")
		giant.Process().memory.Store(19 * size / 2)
		time.Sleep(time.Second)
		finish(giant)
		next := w.try(w.request("a3", w.newOwner()))
		time.Sleep(10 * time.Second)
		expect(!next.waiting() && next.err == nil && !ended(slow.Process()), "admitted beside a slow call")
	})
}

func TestAColdBurstWaitsUntilASizeIsKnown(t *testing.T) {
	inWorld(t, pool.Options{MaxMemory: 10 * size, MaxLaunches: 2}, func(w *world, expect func(bool, string)) {
		var burst []*attempt
		for i := range 8 {
			burst = append(burst, w.try(w.request(fmt.Sprint("a", i), w.newOwner())))
		}
		time.Sleep(time.Second)
		for _, first := range burst[:2] {
			first.wait().Process().memory.Store(4 * size)
		}
		time.Sleep(time.Minute)
		expect(w.Snapshot().Counts.Started == 2, "no third is admitted at the size of a newborn")
	})
}

func TestARegularKeyIsSparedAfterItsBackendIsReplaced(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 2}, func(w *world, expect func(bool, string)) {
		for range 3 {
			w.use("regular")
		}
		w.Recycle()
		replacement := w.use("regular")
		for i := range 5 {
			w.use(fmt.Sprint("once", i))
		}
		expect(!ended(replacement), "still there")
	})
}

func TestOwnersWithoutAPidCannotDeadlock(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		keeper := w.try(w.request("a", &pool.Owner{})).wait()
		keeper.Keep()
		keeper.End()
		w.try(w.request("b", &pool.Owner{})).wait()
		expect(w.Snapshot().Counts.OverCap == 1, "one over the cap")
	})
}

func TestKeysThatComeOnceDoNotFillThePool(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 10, MaxUnprovenMemory: 2 * size}, func(w *world, expect func(bool, string)) {
		use := func(key string) *process {
			lease := w.hold(key)
			time.Sleep(time.Second)
			finish(lease)
			return lease.Process()
		}
		use("regular")
		use("regular")
		regular, first := use("regular"), use("a")
		use("b")
		use("c")
		expect(ended(first) && !ended(regular), "the oldest that was seldom used has ended")
		use("a")
		again := use("a")
		use("d")
		use("e")
		use("f")
		expect(!ended(again), "a key stays from its third use")
	})
}
