package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func slowCreate(g gate) string {
	return thing("test_thing", "slow", g.script()+"\nfile = \"${path.cwd}/made\"\nvalue = \"once\"")
}

var shares = []string{"reads", "all", "none"}

func TestCtrlCInterruptsTheRunsOwnCreateAsThePlainCLIDoes(t *testing.T) {
	t.Parallel()
	for _, share := range shares {
		t.Run(share, func(t *testing.T) {
			l := newLab(t)
			gate := l.newGate()
			plain := l.installed(tools.Terraform, thing("test_thing", "slow", gate.script()))
			pooled := l.workspace(l.servePortable("--share="+share), thing("test_thing", "slow", gate.script()))
			var states []string
			for i, w := range []rig.Workspace{plain, pooled} {
				job := w.Go("apply", "-auto-approve")
				pids := gate.await(i + 1)
				job.Signal(syscall.SIGINT)
				same(t, "exit code", job.Fail("context canceled").Code, 1)
				states = append(states, l.Canonical(l.Read(w.Path("terraform.tfstate"))))
				l.Await("the stopped provider ends", func() bool { return !slices.ContainsFunc(pids, rig.Alive) })
			}
			contains(t, states[0], `"label": "partial"`)
			same(t, "state", states[1], states[0])
		})
	}
}

func TestCtrlCSparesOtherRunsOnItsKey(t *testing.T) {
	t.Parallel()
	for _, share := range shares {
		t.Run(share, func(t *testing.T) {
			l := newLab(t)
			d, gate := l.servePortable("--share="+share), l.newGate()
			config := reporting("", gate.script())
			stopped, reader := l.workspace(d, config).Go("plan"), l.workspace(d, config).Go("plan")
			pids := gate.await(2)
			same(t, "one process", pids[0] == pids[1], share != "none")
			writer := l.workspace(d, slowCreate(gate)).Go("apply", "-auto-approve")
			gate.await(3)
			stopped.Signal(syscall.SIGINT)
			stopped.Fail()
			gate.open()
			reader.Succeed()
			writer.Succeed()
		})
	}
}

func TestCtrlCOnASharedBackendLetsWritesFinish(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable("--share=all"), l.newGate()
	one, other := l.workspace(d, slowCreate(gate)), l.workspace(d, slowCreate(gate))
	stopped, bystander := one.Go("apply", "-auto-approve"), other.Go("apply", "-auto-approve")
	pids := gate.await(2)
	same(t, "process", pids[0], pids[1])
	stopped.Signal(syscall.SIGINT)
	l.Await("the CLI stops", func() bool { return strings.Contains(stopped.Output(), "Stopping operation") })
	l.workspace(d, reporting("", "")).Must("plan") // long enough for the Stop to arrive
	gate.open()
	bystander.Succeed()
	stopped.Wait()
	for _, w := range []rig.Workspace{one, other} {
		same(t, "the object", l.Read(w.Path("made")), "once")
		contains(t, l.Read(w.Path("terraform.tfstate")), `"label": ""`)
	}
}

func TestAnAbandonedWriteDoesNotGoOn(t *testing.T) {
	t.Parallel()
	for _, share := range shares {
		for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "interrupted twice": syscall.SIGINT} {
			t.Run(share+" "+name, func(t *testing.T) {
				l := newLab(t)
				gate := l.newGate()
				w := l.workspace(l.servePortable("--share="+share), thing("test_thing", "a", fmt.Sprintf(`script = "deaf\n%s"`, gate.step())))
				job := w.Go("apply", "-auto-approve")
				pid := gate.await(1)[0]
				l.Await("the CLI exits", func() bool { return !job.TrySignal(signal) })
				l.Await("the backend ends", func() bool { return !rig.Alive(pid) })
			})
		}
	}
}
