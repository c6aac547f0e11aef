package load

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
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
	// plainWorkers run the plain CLI, which shows what the faults cost without tfpool.
	plainWorkers = 3
)

type victim int

const (
	aCLI victim = iota
	aProvider
	anOwnProxy
	theDaemon
)

// faults are signals with a pause between them. A provider is left frozen.
var faults = []struct {
	name    string
	victim  victim
	weight  int
	signals []syscall.Signal
}{
	{"CLI killed", aCLI, 4, []syscall.Signal{syscall.SIGKILL}},
	{"CLI frozen", aCLI, 4, []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}},
	{"CLI interrupted", aCLI, 4, []syscall.Signal{syscall.SIGINT}},
	{"CLI interrupted twice", aCLI, 4, []syscall.Signal{syscall.SIGINT, syscall.SIGINT}},
	{"provider killed", aProvider, 4, []syscall.Signal{syscall.SIGKILL}},
	{"provider frozen", aProvider, 4, []syscall.Signal{syscall.SIGSTOP}},
	{"own proxy killed", anOwnProxy, 2, []syscall.Signal{syscall.SIGKILL}},
	{"daemon killed", theDaemon, 1, []syscall.Signal{syscall.SIGKILL}},
	{"daemon frozen", theDaemon, 1, []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}},
	{"daemon forced to stop", theDaemon, 1, []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM}},
}

// shuffledFaults returns the index of each fault as often as its weight says.
func shuffledFaults(random *rand.Rand) (kinds []int) {
	for kind, fault := range faults {
		kinds = append(kinds, slices.Repeat([]int{kind}, fault.weight)...)
	}
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	return kinds
}

// Chaos makes runs while it kills, freezes and interrupts their processes. The
// seed fixes the runs and the faults, though not the moments at which they meet.
func Chaos(lab *rig.Lab, count int, seed uint64, out io.Writer) {
	// A run starts another daemon if this one is killed. Its address changes then, so every run has the shim.
	l := newLoad(lab, lab.OnDemand(), settingsFile(lab, fmt.Sprintf("freeze-timeout = %q", freezeTimeout)), seed, plainWorkers)
	random, made := rand.New(rand.NewPCG(seed, atOnce)), make([]int, len(faults))
	var over atomic.Bool
	var tasks sync.WaitGroup
	tasks.Go(func() { l.work(func(int64) bool { return !over.Load() }) })
	func() {
		defer over.Store(true)
		var kinds []int
		for i := range count {
			if len(kinds) == 0 {
				kinds = shuffledFaults(random)
			}
			lab.Await("runs go on", func() bool { return l.ended.Load() >= int64(i*runsPerFault) })
			kind, target := kinds[0], random.IntN(1<<20)
			kinds = kinds[1:]
			lab.Await("there is a target", func() bool {
				target++
				switch faults[kind].victim {
				case aProvider:
					return l.hitProvider(target, faults[kind].signals[0])
				case anOwnProxy:
					return l.hitOwnProxy(l.workers[target%atOnce])
				case theDaemon:
					return l.hitDaemon(faults[kind].signals)
				}
				victim := l.workers[target%atOnce]
				// Creates are a small part of the time, and have most to lose. After one Ctrl-C they must lose nothing.
				if made[kind]%2 == 0 || slices.Equal(faults[kind].signals, []syscall.Signal{syscall.SIGINT}) {
					victim = l.creatingWorker(target, made[kind]%4 == 3)
				}
				return victim != nil && victim.hit(faults[kind].signals, &tasks)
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
	_, _ = fmt.Fprintf(out, "%d runs (%d writes): %d failed that were hit themselves, %d reads that lost the daemon, %d that lost two backends\n",
		t.runs, t.writes, t.failed, t.lostDaemon, t.twiceUnlucky)
	_, _ = fmt.Fprintf(out, "Creates that returned, through tfpool: %v\nWith the plain CLI: %v\n", t.pooled, t.plain)
	if t.failed == 0 || t.writes == 0 || t.pooled.interrupted == 0 {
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
	if signals[0] == syscall.SIGKILL || signals[0] == syscall.SIGINT && (len(signals) > 1 || w.harm.interrupted) {
		w.harm.cutOff = true
	}
	w.harm.interrupted = w.harm.interrupted || signals[0] == syscall.SIGINT
	for _, signal := range signals[1:] {
		tasks.Go(func() {
			time.Sleep(pause)
			job.TrySignal(signal)
		})
	}
	return true
}

// creatingWorker returns an unharmed worker whose create is in flight, or nil.
func (l *load) creatingWorker(from int, mayBePlain bool) *worker {
	journal := l.Read(l.journal)
	for i := range atOnce {
		w := l.workers[(from+i)%atOnce]
		w.mu.Lock()
		run, suits := w.run, !w.harm.own && (mayBePlain || !w.plain)
		w.mu.Unlock()
		if suits && strings.Contains(journal, fmt.Sprintf("began %d\n", run)) && !strings.Contains(journal, fmt.Sprintf("returned %d\n", run)) {
			return w
		}
	}
	return nil
}

func (l *load) hitOwnProxy(w *worker) bool {
	proxies := l.OwnProxies()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.job == nil {
		return false
	}
	children, _ := l.ChildrenOf(w.job.Pid())
	i := slices.IndexFunc(children, func(pid int) bool { return slices.Contains(proxies, pid) })
	if i < 0 || syscall.Kill(children[i], syscall.SIGKILL) != nil {
		return false
	}
	w.harm.own, w.harm.cutOff, l.killedProxies = true, true, true
	return true
}

// hitProvider picks a backend that is in use, three times in four.
func (l *load) hitProvider(target int, signal syscall.Signal) bool {
	status, err := control.Client{Dir: l.daemon.Dir}.Status()
	if err != nil {
		return false
	}
	backends := slices.DeleteFunc(status.Backends, func(b proxy.BackendStatus) bool { return b.Runs == 0 && target%4 > 0 })
	if len(backends) == 0 {
		return false
	}
	pid := backends[target/4%len(backends)].Pid
	process, err := os.FindProcess(pid) // holds the process, whatever becomes of its id
	l.Check(err)
	defer func() { _ = process.Release() }()
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	if err != nil || !slices.Contains(l.providersOf(status.Pid), pid) {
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
		if dir == w.routes[0].Dir { // only a private backend runs there
			w.harm.own, w.harm.cutOff = true, true
		}
		w.harm.others++
	}
	return true
}

// hitDaemon holds new runs back until the daemon has got all its signals, and has died if it is to.
func (l *load) hitDaemon(signals []syscall.Signal) bool {
	status, err := control.Client{Dir: l.daemon.Dir}.Status()
	if err != nil {
		return false
	}
	process, err := os.FindProcess(status.Pid)
	l.Check(err)
	defer func() { _ = process.Release() }()
	ends := signals[0] != syscall.SIGSTOP
	for _, w := range l.workers {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.harm.daemon = w.harm.daemon || ends
	}
	for i, signal := range signals {
		time.Sleep(time.Duration(i) * pause)
		_ = process.Signal(signal) // it may have exited on the first
	}
	l.Await("the daemon exits", func() bool { return !ends || !rig.Alive(status.Pid) })
	return true
}
