package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func slowCreate(g gate) string {
	return thing("test_thing", "slow", g.script()+"\nfile = \"${path.cwd}/made\"\nvalue = \"once\"")
}

func TestCtrlCInterruptsTheRunsOwnCreate(t *testing.T) {
	for _, share := range []string{"reads", "all", "none"} {
		t.Run(share, func(t *testing.T) {
			l := newLab(t)
			gate := l.newGate()
			w := l.workspace(l.servePortable("--share="+share), slowCreate(gate))
			job := w.Go("apply", "-auto-approve")
			pid := gate.await(1)[0]
			job.Signal(syscall.SIGINT)
			job.Fail("context canceled")
			contains(t, l.Read(w.Path("terraform.tfstate")), `"label": "partial"`)
			l.Await("the stopped backend ends", func() bool { return !rig.Alive(pid) })
		})
	}
}

func TestCtrlCSparesAnotherRunsRead(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable(), l.newGate()
	config := reporting("", gate.script())
	stopped, bystander := l.workspace(d, config).Go("plan"), l.workspace(d, config).Go("plan")
	pids := gate.await(2)
	same(t, "process", pids[0], pids[1])
	stopped.Signal(syscall.SIGINT)
	stopped.Fail()
	gate.open()
	bystander.Succeed()
	same(t, "the backend lives on", rig.Alive(pids[0]), true)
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

func TestAKilledCLIsWriteDoesNotGoOn(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	job := l.workspace(l.servePortable(), slowCreate(gate)).Go("apply", "-auto-approve")
	pid := gate.await(1)[0]
	job.Signal(syscall.SIGKILL)
	l.Await("the backend ends", func() bool { return !rig.Alive(pid) })
}

func TestAPanicIsReportedAndTheStateKept(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, thing("test_thing", "a", `value = "before"`))
	w.Must("apply", "-auto-approve")
	w.Put(rig.Files{"main.tf": thing("test_thing", "a", `script = "sh echo x >> attempts\npanic out of cheese"`)})
	w.Go("apply", "-auto-approve").Fail("exited during a call", "exit status 2", "panic: out of cheese")
	same(t, "attempts", l.Read(w.Path("attempts")), "x\n")
	contains(t, l.Read(w.Path("terraform.tfstate")), `"value": "before"`)
	same(t, "the panic is in the daemon's log", strings.Contains(d.Output(), "cheese"), false)
}
