package pool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/pool"
)

// inWorld runs a test, and checks that Close leaves no process. synctest itself fails the
// test if a goroutine is left.
func inWorld(t *testing.T, options pool.Options, test func(w *world, expect func(bool, string))) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(options)
		test(w, func(isSo bool, what string) {
			t.Helper()
			if !isSo {
				t.Errorf("not so: %s", what)
			}
		})
		w.Close()
		if live, _ := w.count(0); live != 0 {
			t.Errorf("%d processes outlived Close", live)
		}
	})
}

func TestWaitersForOneKeyShareOneStart(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		one, other := w.try(w.request("a", w.newOwner())), w.try(w.request("a", w.newOwner()))
		expect(one.wait().Process() == other.wait().Process(), "one process for one key")
		expect(w.hold("b").Process() != one.lease.Process(), "another for another")
	})
}

func TestAnExclusiveLeaseAdmitsOnlyItsOwner(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		r := w.request("a", w.newOwner())
		r.Exclusive = true
		first, second := w.try(r).wait(), w.try(r).wait()
		expect(first.Process() == second.Process(), "its owner shares it")
		expect(w.hold("a").Process() != first.Process(), "a reader does not")
		r.Owner = w.newOwner()
		third := w.try(r).wait()
		expect(third.Process() != first.Process() && w.Snapshot().Counts.Started == 3, "nor does another owner, who avoids the reader's too")
	})
}

func TestAFailedStartReachesAllWhoWaitedForIt(t *testing.T) {
	for _, key := range []string{"unstartable", "unpreparable"} {
		inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
			starter, joiner, behind := w.try(w.request(key, w.newOwner())), w.try(w.request(key, w.newOwner())), w.try(w.request("a", w.newOwner()))
			behind.wait()
			expect(starter.failed(errBroken) && joiner.failed(errBroken), "both got the error")
		})
	}
}

func TestAnUnshareableBackendServesOnlyItsStarter(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		one, other := w.try(w.request("unshareable", w.newOwner())), w.try(w.request("unshareable", w.newOwner()))
		expect(one.wait().Process() != other.wait().Process(), "a process each")
		finish(one.lease)
		expect(ended(one.lease.Process()), "it ends with its lease")
	})
}

func TestAStartOutlivesTheCallerThatGaveUp(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		starter, joiner := w.try(w.request("a", w.newOwner())), w.try(w.request("a", w.newOwner()))
		starter.cancel()
		joiner.wait()
		expect(starter.failed(context.Canceled) && w.Snapshot().Counts.Started == 1, "the joiner got the first start")
	})
}

func TestAnAbandonedStartGivesUpItsSlot(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		hanging, behind := w.try(w.request("hangs", w.newOwner())), w.try(w.request("a", w.newOwner()))
		time.Sleep(time.Hour)
		expect(behind.waiting(), "a start that is wanted keeps it")
		hanging.cancel()
		behind.wait()
		expect(w.Snapshot().Counts.Ended["abandoned"] == 1, "it ended for that reason")
	})
}

func TestWorkUnderWayGoesFirstAndDoesNotTimeOut(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1, QueueTimeout: time.Minute}, func(w *world, expect func(bool, string)) {
		resumed := w.request("b", &pool.Owner{Since: time.Now()})
		resumed.Patient = true
		held := w.hold("a")
		old := w.try(resumed)
		time.Sleep(time.Hour)
		newcomer := w.try(w.request("c", w.newOwner()))
		resumed.Key = "d"
		oldAgain := w.try(resumed)
		finish(held)
		finish(old.wait())
		oldAgain.wait()
		expect(newcomer.waiting(), "the newcomer waits")
	})
}

func TestCloseDuringAStart(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		starter := w.try(w.request("a", w.newOwner()))
		w.Close()
		late := w.try(w.request("a", w.newOwner()))
		expect(starter.failed(pool.ErrClosed) && late.failed(pool.ErrClosed), "both are refused")
	})
}

func TestCancelRacingAHandOffLeaksNoLease(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		for range 200 {
			ctx, cancel := context.WithTimeout(context.Background(), startTime)
			if l, err := w.Acquire(ctx, w.request("unshareable", w.newOwner())); err == nil {
				finish(l)
			}
			cancel()
		}
		time.Sleep(time.Second)
		expect(len(w.Snapshot().Backends) == 0, "no backend is still held")
	})
}

func TestEvictionTakesTheSeldomUsedFirstThenTheLeastRecent(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 3}, func(w *world, expect func(bool, string)) {
		a, b := w.use("a"), w.use("b")
		for _, key := range []string{"b", "b", "a", "a"} {
			w.use(key)
		}
		for _, oneOff := range []string{"1", "2", "3"} {
			w.use(oneOff)
		}
		expect(!ended(a) && !ended(b), "one-off keys evict each other")
		w.use("3")
		w.use("3")
		w.use("c")
		expect(!ended(a) && ended(b), "then the least recently used goes")
		_, peak := w.count(0)
		expect(peak == 3, "a slot is free only once its process is gone")
	})
}

func TestIdleTimeoutAndMaxAge(t *testing.T) {
	inWorld(t, pool.Options{IdleTimeout: time.Minute}, func(w *world, expect func(bool, string)) {
		idle, held := w.use("idle"), w.hold("held")
		r := w.request("aging", w.newOwner())
		r.MaxAge = 10 * time.Second
		aging := w.try(r).wait()
		time.Sleep(r.MaxAge)
		expect(w.try(r).wait().Process() != aging.Process(), "an aged backend takes nobody new")
		expect(!ended(aging.Process()) && !ended(idle), "but stays for its holder")
		finish(aging)
		time.Sleep(time.Minute)
		expect(ended(aging.Process()) && ended(idle) && !ended(held.Process()), "the aged and the idle one are gone")
	})
}

func TestAStarterGetsABackendThatWasRetiredMeanwhile(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		starter := w.try(w.request("a", w.newOwner()))
		w.Retire("a")
		expect(w.hold("a").Process() != starter.wait().Process(), "a later waiter gets a new one")
	})
}

func TestAnIdleBlankBackendIsAdopted(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		blank := w.hold("blank")
		r := w.request("a", w.newOwner())
		r.Adopts = "blank"
		expect(w.try(r).wait().Process() != blank.Process(), "not while it is in use")
		finish(blank)
		r = w.request("b", w.newOwner())
		r.Adopts = "blank"
		expect(w.try(r).wait().Process() == blank.Process(), "once it is idle")
		expect(w.hold("blank").Process() != blank.Process(), "and then it is blank no more")
	})
}

func TestWaitersAreServedInOrderOrTimeOut(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1, QueueTimeout: time.Minute}, func(w *world, expect func(bool, string)) {
		held := w.hold("a")
		first, second := w.try(w.request("b", w.newOwner())), w.try(w.request("c", w.newOwner()))
		finish(held)
		first.wait()
		expect(second.waiting(), "the second waits")
		time.Sleep(time.Minute)
		expect(second.failed(pool.ErrQueueTimeout), "and times out")
	})
}

func TestOnlyAQuietBackendWithoutStateIsTakenBack(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
		held := w.hold("a")
		behind := w.try(w.request("b", w.newOwner()))
		time.Sleep(time.Hour)
		expect(behind.waiting(), "not with a call in flight")
		held.Keep()
		held.End()
		time.Sleep(time.Hour)
		expect(behind.waiting() && held.Begin(), "not with state")
		held.Drop()
		held.End()
		time.Sleep(time.Second)
		expect(behind.waiting(), "not between two calls")
		behind.wait()
		expect(!held.Begin(), "its holder has to move")
	})
}

func TestStateThatOutlivesItsLeaseRetiresTheBackend(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		held := w.hold("a")
		held.Keep()
		finish(held)
		expect(ended(held.Process()), "it ends")
	})
}

func TestALateStopCannotLandOnTheNextOwner(t *testing.T) {
	inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
		first := w.hold("a")
		finish(first)
		expect(!first.RetireIfAlone(), "not once it is idle")
		second := w.hold("a")
		expect(!first.RetireIfAlone(), "not once another holds it")
		expect(second.RetireIfAlone() && w.hold("a").Process() != second.Process(), "its only holder may, and then it is lent no more")
	})
}

func TestADeadlockGoesOneOverTheCap(t *testing.T) {
	for name, ownerBehind := range map[string]func(*world, *pool.Owner, *lease) *pool.Owner{
		"a run launched by a backend": func(w *world, _ *pool.Owner, held *lease) *pool.Owner { return w.newOwner(held.Process().Pid()) },
		"the owner of open state":     func(_ *world, holder *pool.Owner, held *lease) *pool.Owner { held.Keep(); held.End(); return holder },
		"a run launched by that owner": func(w *world, holder *pool.Owner, held *lease) *pool.Owner {
			held.Keep()
			held.End()
			return w.newOwner(holder.Pid)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, pool.Options{MaxBackends: 1}, func(w *world, expect func(bool, string)) {
				holder := w.newOwner()
				held := w.try(w.request("a", holder)).wait()
				bystander := w.try(w.request("b", w.newOwner()))
				extra := w.try(w.request("c", ownerBehind(w, holder, held))).wait()
				finish(extra)
				time.Sleep(time.Minute)
				live, peak := w.count(0)
				expect(bystander.waiting() && live == 1 && peak == 2, "only the one who is needed goes over, and only while needed")
			})
		})
	}
}

func TestARequestWithNoOwnerIsRefused(t *testing.T) {
	w := newWorld(pool.Options{})
	defer w.Close()
	if _, err := w.Acquire(t.Context(), w.request("a", nil)); !errors.Is(err, pool.ErrNoOwner) {
		t.Error(err)
	}
}

func TestAwaitEndingOutlastsATeardownOfItsOwnProgramOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(pool.Options{})
		defer w.Close()
		p := w.use("a")
		w.Retire("a")
		if err := w.AwaitEnding(t.Context(), "b"); err != nil || exited(p) {
			t.Errorf("it waited for another program: %v", err)
		}
		if err := w.AwaitEnding(t.Context(), "a"); err != nil || !exited(p) {
			t.Errorf("it did not wait: %v", err)
		}
	})
}

func TestNobodyWaitsForEverOnAnotherRequestsHungStart(t *testing.T) {
	for _, starterLeaves := range []bool{false, true} {
		inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
			hangs, fine := w.request("hangs", w.newOwner()), w.request("a", w.newOwner())
			fine.Key = hangs.Key
			starter, joiner := w.try(hangs), w.try(fine)
			expect(joiner.waiting(), "it joins the start at first")
			if starterLeaves {
				starter.cancel()
			}
			joiner.wait()
			expect(w.Snapshot().Counts.Started == 2, "it got a start of its own")
		})
	}
}

func TestASlowStartLeavesOneBackendForItsKey(t *testing.T) {
	// The first start takes 20 s. The second begins after 15 s, and ends before or after it.
	for _, second := range []time.Duration{time.Second, 10 * time.Second} {
		inWorld(t, pool.Options{}, func(w *world, expect func(bool, string)) {
			taking := func(took time.Duration) *attempt {
				r := w.request("a", w.newOwner())
				r.Prepare = func(context.Context, *process) (bool, error) { time.Sleep(took); return true, nil }
				return w.try(r)
			}
			kept, surplus := taking(20*time.Second), taking(second)
			if second == time.Second {
				kept, surplus = surplus, kept
			}
			expect(kept.wait().Process() != surplus.wait().Process(), "each request got a start of its own")
			expect(!ended(surplus.lease.Process()), "the later backend serves the request that started it")
			finish(kept.lease)
			finish(surplus.lease)
			expect(ended(surplus.lease.Process()), "it ends with that lease")
			expect(w.use("a") == kept.lease.Process(), "the earlier one stays warm")
		})
	}
}

func TestATimeoutSaysThatAStartWasTheCause(t *testing.T) {
	inWorld(t, pool.Options{QueueTimeout: time.Second}, func(w *world, expect func(bool, string)) {
		_, joiner := w.try(w.request("hangs", w.newOwner())), w.try(w.request("hangs", w.newOwner()))
		time.Sleep(2 * time.Second)
		expect(joiner.failed(pool.ErrSlowStart) && joiner.failed(pool.ErrQueueTimeout), "it is a slow start, and a timeout")
	})
}
