package load

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/proxy"
)

const (
	// runsPerFault paces the faults by the work done, so that a slow machine gets the same mix.
	runsPerFault  = 3
	freezeTimeout = 3 * time.Second
	pause         = 300 * time.Millisecond
)

// faults are signals with a pause between them. A provider is left frozen.
var faults = []struct {
	name     string
	provider bool
	signals  []syscall.Signal
}{
	{"CLI killed", false, []syscall.Signal{syscall.SIGKILL}},
	{"CLI frozen", false, []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}},
	{"CLI interrupted", false, []syscall.Signal{syscall.SIGINT}},
	{"CLI interrupted twice", false, []syscall.Signal{syscall.SIGINT, syscall.SIGINT}},
	{"provider killed", true, []syscall.Signal{syscall.SIGKILL}},
	{"provider frozen", true, []syscall.Signal{syscall.SIGSTOP}},
}

// Chaos makes runs while it kills, freezes and interrupts their processes. The
// seed fixes the runs and the faults, though not the moments at which they meet.
func Chaos(lab *rig.Lab, count int, seed uint64, out io.Writer) {
	l := newLoad(lab, seed, fmt.Sprintf("freeze-timeout = %q", freezeTimeout))
	random, made := rand.New(rand.NewPCG(seed, atOnce)), make([]int, len(faults))
	var over atomic.Bool
	var tasks sync.WaitGroup
	tasks.Go(func() { l.work(func(int64) bool { return !over.Load() }) })
	func() {
		defer over.Store(true)
		for i := range count {
			lab.Await("runs go on", func() bool { return l.ended.Load() >= int64(i*runsPerFault) })
			kind, target := random.IntN(len(faults)), random.IntN(1<<20)
			lab.Await("there is a target", func() bool {
				if target++; faults[kind].provider {
					return l.hitProvider(target, faults[kind].signals[0])
				}
				return l.workers[target%atOnce].hit(faults[kind].signals, &tasks)
			})
			if made[kind]++; i*10%count == 0 {
				_, _ = fmt.Fprintf(out, "%d%% ", i*100/count)
			}
		}
	}()
	tasks.Wait()
	t := l.check()

	_, _ = fmt.Fprintf(out, "\n%d faults with seed %d:\n", count, seed)
	for i, fault := range faults {
		_, _ = fmt.Fprintf(out, "  %4d %s\n", made[i], fault.name)
	}
	_, _ = fmt.Fprintf(out, "%d runs (%d writes): %d failed that were hit themselves, %d in a read that lost two backends\n", t.runs, t.writes, t.failed, t.twiceUnlucky)
	if t.failed == 0 || t.writes == 0 {
		lab.Errorf("no fault told, or nothing was written, so this shows nothing")
	}
}

func (w *worker) hit(signals []syscall.Signal, tasks *sync.WaitGroup) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	job := w.job
	if job == nil || !job.TrySignal(signals[0]) {
		return false
	}
	w.harm.own = w.harm.own || signals[0] != syscall.SIGSTOP // a pause is no excuse
	for _, signal := range signals[1:] {
		tasks.Go(func() {
			time.Sleep(pause)
			job.TrySignal(signal)
		})
	}
	return true
}

// hitProvider picks a backend that is in use, three times in four.
func (l *load) hitProvider(target int, signal syscall.Signal) bool {
	status, err := control.Client{Dir: l.daemon.Dir}.Status()
	l.Check(err)
	backends := slices.DeleteFunc(status.Backends, func(b proxy.BackendStatus) bool { return b.Runs == 0 && target%4 > 0 })
	if len(backends) == 0 {
		return false
	}
	pid := backends[target/4%len(backends)].Pid
	process, err := os.FindProcess(pid) // holds the process, whatever becomes of its id
	l.Check(err)
	defer func() { _ = process.Release() }()
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	if err != nil || !slices.Contains(l.daemon.Children(), pid) {
		return false
	}
	for _, w := range l.workers {
		w.mu.Lock()
		defer w.mu.Unlock()
	}
	if process.Signal(signal) != nil {
		return false
	}
	for _, w := range l.workers {
		w.harm.own = w.harm.own || dir == w.Dir // only an apply's backend stands there
		w.harm.others++
	}
	return true
}
