package load

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/internal/app/control"
)

const (
	sampleInterval = 250 * time.Millisecond
	// tolerance is for medians under load, which follow the number of backends. At rest the figures must be equal.
	tolerance = 0.15
	// runsForTenths is how many it takes for a tenth to be steady.
	runsForTenths = 5000
)

// tenth holds the daemon's memory, goroutines and descriptors over a tenth of the runs.
type tenth [3][]int64

var measures = [3]string{"KiB of memory", "goroutines", "descriptors"}

// Soak makes runs that each leak a megabyte, under a memory limit that they must reach.
// Half go through the shim, and half straight to the daemon's reattach address.
func Soak(lab *rig.Lab, runs int, maxMemory int64, out io.Writer) {
	settings := settingsFile(lab, fmt.Sprintf("max-memory = %d\nmax-backends = 64", maxMemory))
	daemon := lab.Serve("--config="+settings, "--provider="+rig.TestSource+"="+lab.TestProvider(protocol))
	// The CLI's start is most of a run, and is cheaper with fewer collections. The daemon and the backends keep the default.
	l := newLoad(lab.With("GOGC=400"), daemon, settings, 1, 0)
	var tenths [10]tenth
	var peak int64
	var sampler sync.WaitGroup
	done, began := make(chan struct{}), time.Now()
	sampler.Go(func() { peak = l.sample(runs, &tenths, done, out) })
	l.work(func(run int64) bool { return run <= int64(runs) })
	close(done)
	sampler.Wait()
	took, pool := time.Since(began), l.daemon.Status().Pool
	t := l.check()

	_, _ = fmt.Fprintf(out, "\n%d runs (%d with no shim, %d writes), %d at once, over %d keys, in %s: %.1f a second\n",
		t.runs, t.direct, t.writes, atOnce, keys, took.Round(time.Second), float64(t.runs)/took.Seconds())
	_, _ = fmt.Fprintf(out, "Backends: at most %d MiB under a limit of %d; %d started, %d ended for memory\n",
		peak>>20, maxMemory>>20, pool.Started, pool.Ended["max-memory"])
	if t.runs != runs || peak > maxMemory*11/10 || pool.Ended["max-memory"] == 0 {
		lab.Errorf("%d runs, and backends of up to %d MiB, of which %d were ended for a limit of %d", t.runs, peak>>20, pool.Ended["max-memory"], maxMemory>>20)
	}
	if runs < runsForTenths {
		_, _ = fmt.Fprintf(out, "The daemon was compared at rest only: comparing tenths takes %d runs\n", runsForTenths)
		return
	}
	for i, measure := range measures {
		second, last := median(tenths[1][i]), median(tenths[9][i])
		_, _ = fmt.Fprintf(out, "Daemon: %d %s in the second tenth, %d in the last\n", second, measure, last)
		if float64(last) > float64(second)*(1+tolerance) {
			lab.Errorf("the daemon's %s grew", measure)
		}
	}
}

// sample returns the most that the backends held, as the kernel shows it.
func (l *load) sample(runs int, tenths *[10]tenth, done <-chan struct{}, out io.Writer) (peak int64) {
	pid, shown := l.daemon.Pid(), -1
	for {
		select {
		case <-done:
			return peak
		case <-time.After(sampleInterval):
		}
		var held int64
		for _, child := range l.providersOf(pid) {
			held += rig.OwnMemory(child)
		}
		peak = max(peak, held)
		status, err := control.Client{Dir: l.daemon.Dir}.Status()
		l.Check(err)
		at := min(int(l.ended.Load())*10/runs, 9)
		for i, value := range []int64{rig.OwnMemory(pid) >> 10, int64(status.Goroutines), int64(l.Descriptors(pid))} {
			tenths[at][i] = append(tenths[at][i], value)
		}
		if at != shown {
			shown = at
			_, _ = fmt.Fprintf(out, "%d%% ", at*10)
		}
	}
}

func median(values []int64) int64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// providersOf returns the children of the daemon and of the runs' own proxies.
func (l *load) providersOf(daemon int) []int {
	live, _ := l.ChildrenOf(append(l.OwnProxies(), daemon)...)
	return live
}
