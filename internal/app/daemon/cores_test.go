package daemon

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheDaemonKeepsToOneCoreOnlyWhileItRelaysForOneRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	synctest.Test(t, func(t *testing.T) {
		expect := func(when string, want int) {
			t.Helper()
			if got := runtime.GOMAXPROCS(0); got != want {
				t.Errorf("%s: %d cores, want %d", when, got, want)
			}
		}
		var c cores
		c.fit(1)
		expect("with one run", 1)
		done := c.admit(func() int { return 1 })
		c.fit(1)
		expect("during an admission", 3)
		done()
		time.Sleep(2 * longRun)
		expect("after it", 1)
		c.fit(2)
		expect("with two runs", 3)
	})
}
