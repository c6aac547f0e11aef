package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/shim"
	"github.com/tfpool/tfpool/internal/ledger"
)

// timed returns "tfpool time FLAGS -- CLI ARGS".
func timed(w rig.Workspace, flags []string, args ...string) *exec.Cmd {
	cli := w.CLI
	w.CLI = programs.Tfpool()
	return w.Command(slices.Concat([]string{"time"}, flags, []string{"--", cli}, args)...)
}

func TestTheReportNamesASlowTypeFirstAndAgreesWithTheTrace(t *testing.T) {
	const secret = "planted-secret"
	l := newLab(t)
	collector := l.StartCollector()
	w := l.installed(tools.Terraform, fmt.Sprintf(`
resource "test_thing" %[1]q {
  count = 180
  name  = %[1]q
}
resource "test_old_thing" "slow" {
  count  = 20
  name   = %[1]q
  script = "meet 15 %s\nsleep 3s"
}`, secret, l.NewDir("meeting"))).Shimmed(l.OnDemand()).With(collector.Endpoint, "TFPOOL_SHARE=none")
	l.Start(timed(w, []string{"--json", "--output=report.json"}, "apply", "-auto-approve", "-parallelism=15")).Succeed()
	text := l.Read(w.Path("report.json"))
	same(t, "a value or a resource's name is in the report", strings.Contains(text, secret), false)
	var report ledger.Timing
	l.Check(json.Unmarshal([]byte(text), &report))
	slow := report.Types[0]
	same(t, "the slowest type", slow.Type, "test_old_thing")
	same(t, "-parallelism, and the most calls in flight", []int{report.Parallelism, report.MostInFlight}, []int{15, 15})
	near := func(what string, got, want float64) {
		t.Helper()
		if math.Abs(got-want) > want/20 {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	near("the parts of the run", report.CLISeconds+report.Providers[0].Seconds, report.Seconds)

	l.Await("the trace is whole", func() bool {
		spans, _ := collector.Received()
		return strings.Contains(lineages(spans), "> run apply |")
	})
	var traced ledger.TypeTime
	spans, _ := collector.Received()
	for _, span := range spans {
		if slices.ContainsFunc(span.Attributes, func(a *commonpb.KeyValue) bool { return a.Value.GetStringValue() == slow.Type }) {
			took := float64(span.EndTimeUnixNano-span.StartTimeUnixNano) / 1e9
			traced.Calls, traced.Seconds, traced.LongestSeconds = traced.Calls+1, traced.Seconds+took, max(traced.LongestSeconds, took)
		}
	}
	same(t, "calls", slow.Calls, traced.Calls)
	near("their total", slow.Seconds, traced.Seconds)
	near("the longest", slow.LongestSeconds, traced.LongestSeconds)
}

func TestTimePassesOnTheOutputAndTheExitCode(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		plain := l.installed(cli, thing("test_thing", "a", "")+`data "test_process" "p" {}`)
		want := plain.Go("plan", "-detailed-exitcode").Wait()
		// The daemon serves this plan, and the report covers it all the same.
		got := l.Start(timed(l.shimmedWith(plain, portableTest), nil, "plan", "-detailed-exitcode")).Wait()
		same(l.t, "exit codes", []int{got.Code, want.Code}, []int{2, 2})
		same(l.t, "output", lines(plain, rig.Result{Stdout: got.Stdout}), lines(plain, want))
		matches(l.t, got.Stderr, `^Time: `, `%  the CLI alone$`, `%  waiting for tfpool/test, in \d+ calls$`, `  data\.test_process$`, `  test_thing$`, `^  \|.{48}\|$`, `^Saved: `)
	})
}

// witnessOf returns the process by which a timed run tells who else has had a signal.
func witnessOf(l lab) int {
	l.Helper()
	witnesses := l.Running(shim.Self, shim.WitnessCommand)
	if len(witnesses) != 1 {
		l.Fatalf("%d witnesses", len(witnesses))
	}
	return witnesses[0]
}

// interruptMatching does what "pkill -INT -f" would, to a process and its children only.
func interruptMatching(l lab, pid int, word string) {
	children, _ := l.ChildrenOf(pid)
	for _, candidate := range append(children, pid) {
		for argument := range strings.SplitSeq(l.Read(fmt.Sprintf("/proc/%d/cmdline", candidate)), "\x00") {
			if filepath.Base(argument) == word {
				l.Check(syscall.Kill(candidate, syscall.SIGINT))
				break
			}
		}
	}
}

// A second signal would make the CLI abandon its write.
func TestAnInterruptReachesATimedRunOnce(t *testing.T) {
	t.Parallel()
	alone := func(l lab, pid int) { l.Check(syscall.Kill(pid, syscall.SIGINT)) }
	group := func(l lab, pid int) { alone(l, -pid) }
	for name, c := range map[string]struct {
		// before is for the shell that starts the run.
		before    string
		interrupt func(l lab, pid int)
	}{
		"to tfpool alone":                 {"", alone},
		"to its process group, as Ctrl-C": {"", group},
		"to a script's background job":    {`trap "" INT;`, alone},
		"to that job's group":             {`trap "" INT;`, group},
		"by the CLI's name":               {"", func(l lab, pid int) { interruptMatching(l, pid, "terraform") }},
		"by tfpool's name":                {"", func(l lab, pid int) { interruptMatching(l, pid, "tfpool") }},
		"to the group, while a busy machine gives the witness no turn": {"", func(l lab, pid int) {
			defer l.Freeze(witnessOf(l))()
			group(l, pid)
			time.Sleep(time.Second)
		}},
		"to tfpool alone, after the witness was killed": {"", func(l lab, pid int) {
			l.Check(syscall.Kill(witnessOf(l), syscall.SIGKILL))
			alone(l, pid)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			gate := l.newGate()
			w := l.shimmedWith(l.installed(tools.Terraform, thing("test_thing", "a", fmt.Sprintf(`script = "deaf\n%s\nsleep 1s"`, gate.step()))), "")
			run := timed(w, nil, "apply", "-auto-approve")
			run.Path, run.Args = "/bin/sh", append([]string{"sh", "-c", c.before + `exec "$@"`, "sh"}, run.Args...)
			job := l.Start(run)
			gate.await(1)
			c.interrupt(l, job.Pid())
			l.Await("the CLI stops", func() bool { return strings.Contains(job.Output(), "Interrupt received") })
			gate.open()
			result := job.Wait()
			same(t, "the CLI had two", strings.Contains(result.Text(), "Two interrupts"), false)
			contains(t, result.Stderr, "Time: ")
			same(t, "objects in the state", thingsIn(w), 1)
		})
	}
}
