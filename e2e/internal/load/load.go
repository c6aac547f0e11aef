// Package load puts many real runs through one daemon, with or without faults,
// and checks what must hold however long that goes on.
package load

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/google/go-cmp/cmp"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const (
	atOnce   = 16
	keys     = 50
	hotKeys  = 5
	protocol = 6
	// wrongConfiguration is in the output of a run that was served as another.
	wrongConfiguration = "WRONG-CONFIGURATION"
)

// Each run leaks once, checks who served it, and, in an apply, journals its write.
const configuration = `
variable "key" {}
variable "run" {}
variable "journal" {}
variable "plain" { default = false }
provider "test" { label = var.key }
data "test_process" "p" {
  script = "leak"
  lifecycle {
    postcondition {
      condition     = jsondecode(self.report).Label == var.key && jsondecode(self.report).Configures == 1
      error_message = "` + wrongConfiguration + `"
    }
    postcondition {
      condition     = var.plain || !strcontains(self.report, "TFPOOL_DIR=") # no backend inherits it
      error_message = "The CLI started the provider itself."
    }
  }
}
resource "test_thing" "a" {
  name   = "a"
  script = "finally ${var.journal} returned ${var.run}\nnote ${var.journal} began ${var.run}\nsleep 200ms"
  file   = var.journal
  value  = "wrote ${var.run}\n"
  lifecycle {
    postcondition {
      condition     = self.label == var.key || self.label == "partial"
      error_message = "` + wrongConfiguration + `"
    }
  }
}
`

var socketName = regexp.MustCompile(`p-\w+\.sock$`)

type load struct {
	*rig.Lab
	daemon        *rig.Daemon
	journal       string
	workers       []*worker
	resting       rig.Footprint
	killedProxies bool

	begun, ended atomic.Int64
	mu           sync.Mutex
	outcomes     []outcome
}

// worker makes one run at a time, in a directory of its own.
type worker struct {
	// routes are that directory through the shim and, if the daemon has a lasting address, straight to that.
	routes []rig.Workspace
	random *rand.Rand
	// plain is set if the one route is the plain CLI's, as a control.
	plain bool

	mu  sync.Mutex
	job *rig.Job
	run int64
	// harm is what the faults have done during the current run.
	harm harm
}

type harm struct {
	// own is set if a fault hit the run's CLI, or a backend that it alone could be using.
	own bool
	// others counts the faults of backends that it may have shared.
	others int
	// daemon is set if the daemon was ended, which may fail a run that reads.
	daemon bool
	// cutOff is set if a reply could not reach the CLI, or the CLI did not live to save it. The plain CLI then loses objects too.
	cutOff bool
	// interrupted is set if the CLI got Ctrl-C.
	interrupted bool
}

type outcome struct {
	harm
	run    int64
	writes bool
	// direct is set if the run had no shim.
	direct bool
	plain  bool
	// recorded is set if the state holds the object.
	recorded bool
	// failure is the output of a run that failed.
	failure string
}

// settingsFile holds some settings, and vouches for the test provider.
func settingsFile(lab *rig.Lab, settings string) string {
	file := filepath.Join(lab.Root, "tfpool.hcl")
	lab.Write(file, settings+`
provider "tfpool/test" {
  portable          = true
  caches-no-reads   = true
  ignored-variables = ["GOGC", "TF_VAR_*"] # one names the journal, whose every change would make a new key
}`)
	return file
}

func newLoad(lab *rig.Lab, daemon *rig.Daemon, settingsFile string, seed uint64, controls int) *load {
	l := &load{Lab: lab, daemon: daemon, journal: filepath.Join(lab.Root, "journal")}
	lab.Write(l.journal, "")
	cli := lab.Tool(tools.Terraform157)
	shimmed := lab.NewWorkspace(cli, nil).Shimmed(daemon).With("TF_VAR_journal="+l.journal, "TFPOOL_CONFIG="+settingsFile)
	for i := range uint64(atOnce) {
		w := shimmed
		w.Dir = lab.NewDir("ws")
		w.Put(rig.Files{"versions.tf": rig.RequireTest(protocol), "main.tf": configuration})
		w.Must("init")
		routes := []rig.Workspace{w}
		if daemon.Reattach != "" {
			w.CLI = cli // the variables stay, so that both routes have the same keys
			routes = append(routes, w.Through(daemon))
		}
		plain := int(i) >= atOnce-controls
		if plain { // a CLI that is killed leaves its providers' sockets
			routes = []rig.Workspace{w.With("TFPOOL_DISABLE=1", "TF_VAR_plain=true", "TMPDIR="+lab.NewDir("tmp"))}
		}
		l.workers = append(l.workers, &worker{routes: routes, plain: plain, random: rand.New(rand.NewPCG(seed, i))})
	}
	l.resting = l.footprintAtRest()
	return l
}

func (l *load) footprintAtRest() rig.Footprint {
	for _, w := range l.workers[0].routes {
		w.With("TF_VAR_key=", "TF_VAR_run=").Must("plan") // so that there is a daemon, and it serves the package
	}
	l.Await("the runs' own proxies end", func() bool { return len(l.OwnProxies()) == 0 })
	l.daemon.Settle()
	l.Await("admissions end", func() bool { return l.daemon.Status().IdleSeconds > 0 })
	l.daemon.Command("recycle").Succeed()
	footprint := l.daemon.Footprint()
	footprint.Files = slices.DeleteFunc(footprint.Files, func(name string) bool {
		// These are a killed CLI's own, those of a provider that was starting when its own proxy was killed, and the older log.
		return strings.HasPrefix(filepath.Base(name), "terraform") || l.killedProxies && strings.HasPrefix(filepath.Base(name), "plugin") || strings.HasSuffix(name, ".log.1")
	})
	for i, name := range footprint.Files {
		footprint.Files[i] = socketName.ReplaceAllString(name, "a provider's socket") // each daemon has new ones
	}
	return footprint
}

// work keeps all workers busy for as long as more says.
func (l *load) work(more func(run int64) bool) {
	var workers sync.WaitGroup
	for _, w := range l.workers {
		workers.Go(func() {
			for run := l.begun.Add(1); more(run); run = l.begun.Add(1) {
				o := w.once(run)
				l.mu.Lock()
				l.outcomes = append(l.outcomes, o)
				l.mu.Unlock()
				l.ended.Add(1)
			}
		})
	}
	workers.Wait()
}

// once makes a run. Half go to a few keys, and one in ten writes. The routes take turns.
func (w *worker) once(run int64) outcome {
	key := w.random.IntN([]int{hotKeys, keys}[w.random.IntN(2)])
	via := w.routes[run%int64(len(w.routes))]
	o := outcome{run: run, writes: w.random.IntN(10) == 0, plain: w.plain, direct: via.CLI != w.routes[0].CLI}
	args := []string{"plan"}
	if o.writes {
		args = []string{"apply", "-auto-approve"}
	}
	_ = os.Remove(via.Path("terraform.tfstate"))
	cmd := via.Command(append(args, fmt.Sprint("-var=key=", key), fmt.Sprint("-var=run=", run))...)
	w.mu.Lock()
	job := via.Launch(cmd)
	w.job, w.run, w.harm = job, run, harm{}
	w.mu.Unlock()
	if result := job.Wait(); result.Code != 0 {
		o.failure = result.String()
	}
	if w.plain {
		_ = syscall.Kill(-job.Pid(), syscall.SIGKILL) // the providers of a killed CLI would stay for ever
	}
	state, _ := os.ReadFile(via.Path("terraform.tfstate"))
	o.recorded = bytes.Contains(state, []byte(`"type": "test_thing"`))
	w.mu.Lock()
	defer w.mu.Unlock()
	o.harm, w.job = w.harm, nil
	return o
}

// tally counts what became of the runs.
type tally struct {
	runs, direct, writes, failed, twiceUnlucky, lostDaemon int
	pooled, plain                                          creates
}

// creates counts those that returned, by what happened to their runs.
type creates struct{ unharmed, interrupted, cutOff, cutOffAndLost int }

func (c creates) String() string {
	return fmt.Sprintf("%d unharmed and %d after Ctrl-C are all in the state; of %d whose CLI, provider or proxy was ended, %d are not",
		c.unharmed, c.interrupted, c.cutOff, c.cutOffAndLost)
}

// countCreate holds tfpool and the plain CLI to one rule: a create that has returned is in the state, unless the run was cut off.
func (l *load) countCreate(t *tally, o outcome) {
	counts := &t.pooled
	if o.plain {
		counts = &t.plain
	}
	switch {
	case o.cutOff:
		if counts.cutOff++; !o.recorded {
			counts.cutOffAndLost++
		}
	case !o.recorded:
		l.Errorf("the create of run %d returned, and is not in the state (plain is %t): %s", o.run, o.plain, o.failure)
	case o.interrupted:
		counts.interrupted++
	default:
		counts.unharmed++
	}
}

// check holds the outcomes against the journal, and the daemon against how it began.
func (l *load) check() (t tally) {
	lines := map[string]int{}
	for line := range strings.Lines(l.Read(l.journal)) {
		if lines[line]++; lines[line] > 1 {
			l.Errorf("a write was applied twice: %s", line)
		}
	}
	for _, o := range l.outcomes {
		began, wrote := lines[fmt.Sprintf("began %d\n", o.run)] > 0, lines[fmt.Sprintf("wrote %d\n", o.run)] > 0
		t.runs++
		if o.direct {
			t.direct++
		}
		if wrote {
			t.writes++
		}
		if lines[fmt.Sprintf("returned %d\n", o.run)] > 0 {
			l.countCreate(&t, o)
		}
		switch {
		case strings.Contains(o.failure, wrongConfiguration):
			l.Errorf("a call reached a wrong configuration: %s", o.failure)
		case o.failure == "" && o.writes != wrote && !o.own:
			l.Errorf("run %d succeeded, but writes is %t and wrote is %t", o.run, o.writes, wrote)
		case o.failure == "":
		case o.own:
			t.failed++
		case o.daemon && !o.writes:
			t.lostDaemon++
		case o.others > 1 && !began && !o.writes: // a read is retried only once
			t.twiceUnlucky++
		default:
			l.Errorf("a bystander failed: %s", o.failure)
		}
	}
	if diff := cmp.Diff(l.resting, l.footprintAtRest()); diff != "" {
		l.Errorf("the daemon at rest (-before +after):\n%s", diff)
	}
	l.daemon.Stop()
	return t
}
