package pool_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/pool"
)

// The scheduler looks at each process whenever it runs, so the looks count its runs.
func TestTheWorkForACallDoesNotGrowWithTheQueue(t *testing.T) {
	looksWith := func(waiting int) (looks int64) {
		inWorld(t, pool.Options{MaxBackends: 32}, func(w *world, _ func(bool, string)) {
			var held []*lease
			for i := range 32 {
				held = append(held, w.hold(fmt.Sprint("held", i)))
			}
			for i := range waiting {
				w.try(w.request(fmt.Sprint("queued", i), w.newOwner()))
			}
			for _, l := range held[:16] {
				l.End()
			}
			before := w.looks.Load()
			for range 1000 {
				held[0].Begin()
				time.Sleep(time.Millisecond)
				held[0].End()
				finish(w.hold("held31")) // as a validation does, with a lease of its own
			}
			synctest.Wait()
			looks = w.looks.Load() - before
		})
		return looks
	}
	// A run of the scheduler for each of the 1,000 calls would look at each of the 32 backends.
	if short, long := looksWith(30), looksWith(300); long > short*5/4 || long >= 1000*32 {
		t.Errorf("%d looks with 300 waiting, and %d with 30", long, short)
	}
}

func TestRunsThatFillThePoolAndEachNeedASecondBackendAllFinish(t *testing.T) {
	inWorld(t, pool.Options{MaxBackends: 32, QueueTimeout: time.Minute}, func(w *world, expect func(bool, string)) {
		var owners []*pool.Owner
		var firsts []*lease
		for i := range 32 {
			owners = append(owners, w.newOwner())
			firsts = append(firsts, w.try(w.request(fmt.Sprint("first", i), owners[i])).wait())
		}
		var seconds []*attempt
		for i, owner := range owners {
			seconds = append(seconds, w.try(w.request(fmt.Sprint("second", i), owner)))
		}
		for i, second := range seconds {
			finish(second.wait())
			finish(firsts[i])
		}
		_, peak := w.count(0)
		expect(peak == 33 && w.Snapshot().Counts.OverCap == 1, "one start over the cap frees them all")
	})
}
