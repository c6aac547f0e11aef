package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/proxy"
)

// limited returns a workspace that goes through the shim, with some lines in one provider's settings.
func (l lab) limited(cli tools.Tool, d *rig.Daemon, provider tools.Tool, lines, config string) rig.Workspace {
	l.Helper()
	w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": config}).Shimmed(d)
	w = l.withSettings(w, fmt.Sprintf("provider %q {\n%s\n}", provider.Source(), lines))
	w.Must("init")
	return w
}

func TestOneProviderIsHeldToItsLimitAndTheOtherIsNot(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.RestAPI, tools.HTTP)
			strict := l.StartAPI(&rig.API{Quota: 3, Gather: 3, Latency: 30 * time.Millisecond})
			free, d := l.StartAPI(&rig.API{Gather: 6}), l.OnDemand()
			w := l.limited(cli, d, tools.RestAPI, "max-calls = 3", rig.Require(tools.RestAPI, tools.HTTP)+strict.Objects(20)+free.Pages(20))
			for _, args := range [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}} {
				account := w.With("TFPOOL_ACCOUNT=stderr").Must(append(args, "-parallelism=30")...).Stderr
				held := strict.TakeCount()
				same(t, args[0]+": requests, the most at once, and those refused", []int{len(held.Arrivals), held.MostInFlight, held.Refused}, []int{20, 3, 0})
				same(t, args[0]+": the other provider goes past that limit", free.TakeCount().MostInFlight >= 6, true)
				matches(t, account, `hashicorp/restapi, limit \(\d+\): calls waited`, `waiting for hashicorp/restapi, .* for its limits$`)
			}
			same(t, "shared backends, for a block that has only limits", len(d.Configured()), 0)
		})
	}
}

func TestCallsComeNoFasterThanTheirRate(t *testing.T) {
	const perSecond, calls = 10, 24
	l := newLab(t, tools.HTTP)
	api, collector := l.StartAPI(&rig.API{}), l.StartCollector()
	d := l.with(collector.Endpoint).Serve(l.settings(fmt.Sprintf("provider %q { max-calls-per-second = %d }", tools.HTTP.Source(), perSecond)), "--metrics-address=0")
	w := l.limited(tools.Terraform, d, tools.HTTP, fmt.Sprint("max-calls-per-second = ", perSecond), rig.Require(tools.HTTP)+api.Pages(calls))
	began := time.Now()
	w.Must("plan", "-parallelism=30")
	arrivals := api.TakeCount().Arrivals
	same(t, "requests", len(arrivals), calls)
	for i, at := range arrivals { // a busy machine can only make them later
		if earliest := time.Duration(i) * time.Second / perSecond; at.Sub(began) < earliest {
			t.Errorf("request %d came after %v, and may not before %v", i, at.Sub(began), earliest)
		}
	}
	l.Await("the metric has the waits", func() bool {
		_, scrape := l.get(d, "/metrics")
		return strings.Contains(scrape, `tfpool_limit_wait_seconds_count{tfpool_provider="hashicorp/http"}`)
	})
	d.Stop()
	spans, _ := collector.Received()
	matches(t, lineages(spans), `/ReadDataSource \| .* tfpool.limit.waited_ms=[1-9]`)
	for line := range strings.Lines(lineages(spans)) {
		if strings.Contains(line, "waited_ms") && !strings.Contains(line, "/ReadDataSource | ") && !strings.Contains(line, "/Configure | ") {
			t.Errorf("a call that reaches no API has waited: %s", line)
		}
	}
}

// The second alias finds the port taken. tfpool then ends the first, and reads again.
func TestARepeatedReadKeepsToTheRate(t *testing.T) {
	l := newLab(t)
	attempts := l.NewDir("attempts")
	script := fmt.Sprintf("meet 1 %s\nlisten %s", attempts, l.FreeAddress())
	w := l.shimmedWith(l.installed(tools.Terraform157, fmt.Sprintf(`
provider "test" {}
provider "test" {
  alias = "b"
  label = "b"
}
data "test_process" "a" { script = %[1]q }
data "test_process" "b" {
  provider   = test.b
  script     = %[1]q
  depends_on = [data.test_process.a]
}`, script)), fmt.Sprintf("provider %q { max-calls-per-second = 0.5 }", rig.TestSource))
	took := w.Must("plan").Elapsed
	reads, err := os.ReadDir(attempts)
	l.Check(err)
	same(t, "reads", len(reads), 3)
	same(t, "those and two logins took four intervals or more", took >= 8*time.Second, true)
}

func TestALimitHoldsAcrossRunsWithOneKey(t *testing.T) {
	l := newLab(t, tools.RestAPI)
	api := l.StartAPI(&rig.API{Quota: 3, Latency: 50 * time.Millisecond})
	// Both aliases have the same block here, and so the same key.
	config := strings.ReplaceAll(api.Objects(20), "headers ", "# ")
	w := l.limited(tools.Terraform, l.OnDemand(), tools.RestAPI, "portable = true\nmax-calls = 3", rig.Require(tools.RestAPI)+config)
	w.Must("apply", "-auto-approve")
	api.TakeCount()
	atOnce([]rig.Workspace{w, cloneOf(w), cloneOf(w)}, "plan", "-detailed-exitcode", "-parallelism=30")
	count := api.TakeCount()
	same(t, "requests, and those refused", []int{len(count.Arrivals), count.Refused}, []int{60, 0})
}

const oneCallAtATime = `provider "tfpool/test" { max-calls = 1 }`

func TestAnInterruptEndsAWaitAndItsWriteIsNeverSent(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		const things = `resource "test_thing" "a" {
  count = %d
  name  = count.index
  value = %q
  %s
}`
		gate := l.newGate()
		w := l.shimmedWith(l.installed(cli, fmt.Sprintf(things, 3, "old", "")), oneCallAtATime)
		w.Must("apply", "-auto-approve")
		w.Put(rig.Files{"main.tf": fmt.Sprintf(things, 6, "new", gate.script())})
		job := w.Go("apply", "-auto-approve")
		gate.await(1)
		job.Signal(syscall.SIGINT)
		job.Fail()
		gate.open()
		same(l.t, "writes that were sent", len(gate.arrivals()), 1)
		// The one write that was under way has saved its part. It may have been a create or an update.
		state := l.Canonical(l.Read(w.Path("terraform.tfstate")))
		same(l.t, "objects with the new value", strings.Count(state, `"value": "new"`), 1)
		for _, name := range []string{"0", "1", "2"} {
			contains(l.t, state, `"name": "`+name+`"`)
		}
	})
}

func TestARunInsideACallDoesNotWaitForThatCall(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	limits := func(w rig.Workspace) rig.Workspace {
		l.Write(l.Home+"/tfpool.hcl", portableTest+oneCallAtATime)
		return w.Shimmed(d).With("TFPOOL_CONFIG=" + l.Home + "/tfpool.hcl")
	}
	inner := limits(l.installed(tools.Terraform, reporting("", "")))
	// The inner run has just the outer one's variables, and so its key.
	quoted := slices.Concat(l.Env, inner.Env, []string{"PWD=" + inner.Dir})
	script := l.script(filepath.Join(l.NewDir("bin"), "nested"), fmt.Sprintf("cd %s && exec env -i '%s' %s plan -out=saved", inner.Dir, strings.Join(quoted, "' '"), inner.CLI))
	limits(l.installed(tools.Terraform, reporting("", fmt.Sprintf(`script = "sh true; %s"`, script)))).Must("plan")
	_, err := os.Stat(inner.Path("saved"))
	l.Check(err)
	same(t, "the two runs' keys differ", strings.Contains(causes(d.Settle().Account.Expected), "differs"), false)
}

func TestAnInterruptedPlanDoesNotWaitForItsRemainingCalls(t *testing.T) {
	l := newLab(t)
	plain := l.installed(tools.Terraform, thing("test_thing", "a", "count = 30"))
	plain.Must("apply", "-auto-approve")
	// At this rate, the plan would outlast the limit on a command's time.
	d := l.Serve(l.settings(`provider "tfpool/test" { max-calls-per-second = 0.01 }`))
	job := plain.Shimmed(d).Go("plan")
	l.Await("the provider is configured", func() bool {
		return slices.ContainsFunc(d.Status().Backends, func(b proxy.BackendStatus) bool { return b.Configured })
	})
	job.Signal(syscall.SIGINT)
	job.Fail("Interrupt received")
}

func TestAnOperatorsLimitHoldsForARunThatTheDaemonRefuses(t *testing.T) {
	l := newLab(t, tools.HTTP)
	api := l.StartAPI(&rig.API{Quota: 2, Latency: 30 * time.Millisecond})
	d := l.Serve(l.settings(fmt.Sprintf("provider %q { max-calls = 2 }", tools.HTTP.Source())))
	initialised(l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.HTTP) + api.Pages(10)}), d).With("TFPOOL_MAX_AGE=1s").Must("plan")
	contains(t, d.Output(), "the daemon was started with another max-age")
	count := api.TakeCount()
	same(t, "requests, and those refused", []int{len(count.Arrivals), count.Refused}, []int{10, 0})
}

func TestABadLimitFailsTheRunInPlaceOfLiftingTheLimit(t *testing.T) {
	l := newLab(t)
	w := l.shimmedWith(l.installed(tools.Terraform, reporting("", "")), "provider \"tfpool/test\" {\n  max-calls = -1\n}").With("TFPOOL_STRICT=")
	same(t, "exit code", w.Go("plan").Fail("tfpool.hcl:2: max-calls: not a count").Code, 1)
}
