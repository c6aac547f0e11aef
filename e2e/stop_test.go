package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// tenCreates has ten creates that wait at a gate, and then each add a line to a file.
func tenCreates(g gate) string {
	return thing("test_thing", "each", g.script()+"\ncount = 10\nfile = \"${path.cwd}/made\"\nvalue = \"made\\n\"")
}

func recorded(w rig.Workspace) int {
	return strings.Count(w.Read(w.Path("terraform.tfstate")), `"index_key"`)
}

func TestWritesInTheDaemonAreInterruptedAndSavedWhenItMustStop(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flag string
		stop func(lab, *rig.Daemon) rig.Result
	}{
		"by force":         {"--share=reads", func(_ lab, d *rig.Daemon) rig.Result { return d.TryStop("--force") }},
		"under share all":  {"--share=all", func(_ lab, d *rig.Daemon) rig.Result { return d.TryStop("--force") }},
		"at drain-timeout": {"--drain-timeout=1s", func(_ lab, d *rig.Daemon) rig.Result { return d.TryStop() }},
		"at a second signal": {"--share=reads", func(l lab, d *rig.Daemon) rig.Result {
			return d.StopWhile(func() {
				l.Await("the daemon is stopping", func() bool { return d.Status().Stopping })
				d.Signal(syscall.SIGTERM)
				d.Signal(syscall.SIGINT)
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			d, gate := l.servePortable(test.flag), l.newGate()
			var workspaces []rig.Workspace
			var jobs []*rig.Job
			for _, cli := range clis {
				w := l.reattached(d, tenCreates(gate)+thing("test_thing", "later", "depends_on = [test_thing.each]"))
				w.CLI = l.Tool(cli)
				workspaces, jobs = append(workspaces, w), append(jobs, w.Go("apply", "-auto-approve"))
			}
			gate.await(10 * len(clis))
			stopped := test.stop(l, d)
			same(t, "the exit code of stop", stopped.Code, 1)
			for i, w := range workspaces {
				jobs[i].Fail("context canceled")
				same(t, "objects in the state", recorded(w), 10)
				contains(t, stopped.Stderr, fmt.Sprintf("pid %d: apply in %s", jobs[i].Pid(), w.Dir))
			}
		})
	}
}

func TestAStopWaitsForARunWithItsOwnProxyAndAForcedOneLeavesItAlone(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable(), l.newGate()
	w := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(d)
	job := w.Go("apply", "-auto-approve")
	gate.await(1)
	d.Signal(syscall.SIGTERM)
	l.Await("the daemon is stopping", func() bool { return d.Status().Stopping })
	late := observe(l.installed(tools.Terraform, reporting("", "")).Shimmed(d))
	same(t, "a late run is pooled, and in the daemon", []bool{startedByTfpool(late), inDaemon(d, late)}, []bool{true, false})
	d.Stop("--force")
	gate.open()
	job.Succeed()
	same(t, "the object", l.Read(w.Path("made")), "once")
}

func TestAnEntrypointThatRunsOutOfTimeLetsItsCLIsSaveTheirState(t *testing.T) {
	l := newLab(t)
	gate, d := l.newGate(), l.OnDemand()
	w := l.installed(tools.Terraform157, tenCreates(gate)).Shimmed(d)
	shim := w.CLI
	w.CLI = l.Programs.Tfpool()
	job := w.Go("serve", "--drain-timeout=1s", "--", "sh", "-c", `"$0" apply -auto-approve 2>&1 | cat & until test -e exit; do sleep 0.05; done`, shim)
	gate.await(10)
	w.Put(rig.Files{"exit": "now"})
	job.Succeed()
	same(t, "objects in the state", recorded(w), 10)
}

func TestStopSaysWhichRunsItWaitsFor(t *testing.T) {
	l := newLab(t)
	d, gate := l.OnDemand(), l.newGate()
	w := l.workspace(d, reporting("", gate.script())).With(l.portable())
	job := w.Go("plan")
	gate.await(1)
	stop := d.Command("stop")
	l.Await("stop says why it waits", func() bool {
		return strings.Contains(stop.Output(), fmt.Sprintf("pid %d: plan in %s", job.Pid(), w.Dir))
	})
	gate.open()
	job.Succeed()
	contains(t, stop.Succeed().Stderr, "waiting up to 10m0s", "tfpool stop --force")
}
