package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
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

// A second signal would make the CLI abandon its write.
func TestAnInterruptReachesATimedRunOnce(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(l lab, pid int){
		"to tfpool alone":                 func(l lab, pid int) { l.Check(syscall.Kill(pid, syscall.SIGINT)) },
		"to its process group, as Ctrl-C": func(l lab, pid int) { l.Check(syscall.Kill(-pid, syscall.SIGINT)) },
		"to the group, while a busy machine gives the witness no turn": func(l lab, pid int) {
			witnesses := l.Running("tfpool", shim.WitnessCommand)
			if len(witnesses) != 1 {
				l.Fatalf("%d witnesses", len(witnesses))
			}
			defer l.Freeze(witnesses[0])()
			l.Check(syscall.Kill(-pid, syscall.SIGINT))
			time.Sleep(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			gate := l.newGate()
			w := l.shimmedWith(l.installed(tools.Terraform, thing("test_thing", "a", fmt.Sprintf(`script = "deaf\n%s\nsleep 1s"`, gate.step()))), "")
			job := l.Start(timed(w, nil, "apply", "-auto-approve"))
			gate.await(1)
			interrupt(l, job.Pid())
			l.Await("the CLI stops", func() bool { return strings.Contains(job.Output(), "Interrupt received") })
			gate.open()
			result := job.Wait()
			same(t, "the CLI had two", strings.Contains(result.Text(), "Two interrupts"), false)
			contains(t, result.Stderr, "Time: ")
			same(t, "objects in the state", thingsIn(w), 1)
		})
	}
}
