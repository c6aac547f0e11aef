package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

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

var harms = map[string]struct {
	signal syscall.Signal
	says   string
}{"killed": {syscall.SIGKILL, "ended with signal: killed"}, "frozen": {syscall.SIGSTOP, "was frozen for 3s"}}

func TestALostBackendFailsItsWriteAndNoSharedRead(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			d, writes, reads := l.servePortable("--freeze-timeout=3s"), l.newGate(), l.newGate()
			writer := l.workspace(d, slowCreate(writes)).With("TFPOOL_FREEZE_TIMEOUT=3s").Go("apply", "-auto-approve")
			readers := []*rig.Job{l.workspace(d, reporting("", reads.script())).Go("plan"), l.workspace(d, reporting("", reads.script())).Go("plan")}
			shared := reads.await(2)[0] // first, since the end of the write retires this backend
			l.Check(syscall.Kill(writes.await(1)[0], harm.signal))
			l.Check(syscall.Kill(shared, harm.signal))
			writer.Fail("exited during a call", harm.says)
			same(t, "attempts at the write", len(writes.arrivals()), 1)
			reads.await(4)
			reads.open()
			for _, reader := range readers {
				reader.Succeed()
			}
		})
	}
}

func TestAReadThatPanicsFailsOnlyItsOwnRun(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable(), l.newGate()
	bystander := l.workspace(d, reporting("", gate.script())).Go("plan")
	gate.await(1)
	culprit := l.workspace(d, reporting("", fmt.Sprintf(`script = "note %s/attempts x\npanic out of cheese"`, l.Home)))
	culprit.Go("plan").Fail("panic: out of cheese", "exit status 2")
	same(t, "attempts", l.Read(l.Home+"/attempts"), "x\nx\n")
	gate.open()
	bystander.Succeed()
}

func TestABackendThatFrozeWhileIdleFailsNoRun(t *testing.T) {
	l := newLab(t)
	w := l.workspace(l.servePortable("--freeze-timeout=3s"), reporting("", ""))
	frozen := observe(w).Pid
	l.Freeze(frozen)
	differ(t, "backend", observe(w).Pid, frozen)
}

func TestACrashAtStartIsReportedAndHarmsNoOtherCaller(t *testing.T) {
	l := newLab(t)
	script := fmt.Appendf(nil, "#!/bin/sh\n[ -z \"$BROKEN\" ] && exec %s\necho 'panic: no cheese' >&2; exit 2", programs.TestProvider(6))
	l.Check(os.WriteFile(l.Home+"/provider", script, 0o755))
	d := l.Serve("--provider=tfpool/test=" + l.Home + "/provider")
	w := l.reattached(d, reporting("", ""))
	w.With("BROKEN=1").Go("plan").Fail("cannot start provider", "panic: no cheese")
	w.Must("plan")
	same(t, "the panic is in the daemon's log", strings.Contains(d.Output(), "cheese"), false)
}

func TestARunThatOutlivesItsDaemonFailsLoudly(t *testing.T) {
	l := newLab(t)
	killed := l.servePortable()
	w := l.reattached(killed, thing("test_thing", "first", `provisioner "local-exec" { command = "touch waiting; until test -e go; do sleep 0.05; done" }`)+
		thing("test_thing", "second", "depends_on = [test_thing.first]\nfile = \"${path.cwd}/made\""))
	job := w.Go("apply", "-auto-approve")
	l.Await("the run is between two writes", func() bool { _, err := os.Stat(w.Path("waiting")); return err == nil })
	killed.Kill()
	next := l.ServeIn(killed.Dir, testProviderFlag(6))
	w.Put(rig.Files{"go": "now"})
	job.Fail()
	_, err := os.Stat(w.Path("made"))
	same(t, "the second write was left undone, and backends started", []bool{os.IsNotExist(err), next.Status().Pool.Started > 0}, []bool{true, false})
	contains(t, l.Read(w.Path("terraform.tfstate")), `"name": "first"`)
}

// The first process of each namespace runs a script. "sleep" reaps nothing.
func TestNoZombiesPileUp(t *testing.T) {
	t.Parallel()
	const runs = `eval "$("$0" env)"; for i in 1 2 3 4 5; do "$1" plan >/dev/null || exit; "$0" recycle; done; touch done; sleep 300`
	for name, script := range map[string]string{
		"as pid 1":                         `(` + runs + `) & exec "$0" serve "$2"`,
		"under a pid 1 that reaps nothing": `"$0" serve "$2" & (` + runs + `) & exec sleep 300`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			w := l.workspace(&rig.Daemon{Reattach: "TFPOOL_DIR=" + l.Root + "/pool"}, reporting("", `script = "sh true & sleep 300 &"`))
			cmd := exec.Command("unshare", "--map-current-user", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, programs.Tfpool(), w.CLI, testProviderFlag(6))
			cmd.Dir, cmd.Env = w.Dir, w.Env
			job := l.Start(cmd)
			l.Await("the runs end", func() bool { _, err := os.Stat(w.Path("done")); return err == nil || !job.Running() })
			first, _ := l.ChildrenOf(job.Pid())
			if len(first) != 1 {
				t.Fatal(job.Output())
			}
			l.Await("the only zombie is the advertised Pid", func() bool {
				others, zombies := l.ChildrenOf(first[0])
				_, more := l.ChildrenOf(others...)
				return len(zombies)+len(more) == 1
			})
		})
	}
}
