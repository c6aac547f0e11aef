package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/reattach"
)

// leavesAGrandchild is a configuration that starts a process which holds the provider's pipes.
func leavesAGrandchild(l lab) (config string, pid func() int) {
	file := filepath.Join(l.NewDir("grandchild"), "pid")
	return reporting(`credentials_file = "creds"`, fmt.Sprintf(`script = "sh sleep 300 2>/proc/$PPID/fd/2 & echo $! > %s"`, file)), func() int {
		pid, err := strconv.Atoi(strings.TrimSpace(l.Read(file)))
		l.Check(err)
		return pid
	}
}

func TestEvictionLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"--idle-timeout=300ms", "--max-age=300ms"} {
		t.Run(limit, func(t *testing.T) {
			// This AWS provider is old enough to put its socket in TMPDIR.
			l := newLab(t, tools.AWS4)
			d := l.servePortable(limit, l.Provider(tools.AWS4))
			before := d.Footprint()

			config, grandchild := leavesAGrandchild(l)
			w := l.workspace(d, config)
			w.Put(rig.Files{"creds": "copied"})
			observe(w)
			l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.AWS4) + rig.VPC}).Through(d).Must("validate")

			l.Await("the pool is empty", func() bool { return len(d.Status().Backends) == 0 })
			l.Await(fmt.Sprintf("the footprint is %+v again", before), func() bool { return cmp.Equal(d.Footprint(), before) })
			same(t, "the grandchild lives", rig.Alive(grandchild()), false)
		})
	}
}

func TestTheLeastRecentlyUsedBackendMakesRoom(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--max-backends=2")
	pidFor := func(label string) int {
		return observe(l.oneKeyWorkspace(d, reporting(`label = "`+label+`"`, ""))).Pid
	}
	a, b := pidFor("a"), pidFor("b")
	same(t, "b again", pidFor("b"), b)
	same(t, "a again", pidFor("a"), a)
	pidFor("c")
	same(t, "a and b live", []bool{rig.Alive(a), rig.Alive(b)}, []bool{true, false})
}

func anchorOf(d *rig.Daemon) int {
	return reattach.Parse(strings.TrimPrefix(d.Reattach, reattach.Variable+"="))["registry.terraform.io/"+rig.TestSource].Pid
}

func TestStopEndsEvenAFrozenBackend(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, reporting(`credentials_file = "creds"`, ""))
	w.Put(rig.Files{"creds": "copied"})
	frozen := observe(w).Pid
	l.Freeze(frozen)

	d.Stop()
	same(t, "the backend lives", rig.Alive(frozen), false)
	same(t, "the advertised Pid lives", reattach.Alive(anchorOf(d)), false)
}

func TestStopLetsARunFinish(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable(), l.newGate()
	w := l.reattached(d, reporting("", gate.script())+thing("test_thing", "a", ""))
	job := w.Go("apply", "-auto-approve")
	gate.await(1) // in its plan walk
	stop := d.Command("stop")
	l.Await("the daemon is stopping", func() bool { return d.Status().Stopping })
	l.reattached(d, reporting("", "")).Go("plan").Fail("tfpool is stopping")
	l.workspace(d, reporting("", "")).Must("plan") // under its own proxy
	gate.open()
	contains(t, job.Succeed().Text(), "1 added")
	stop.Succeed()
	d.Succeed()
}

func TestKillingTheAdvertisedPidHarmsNothing(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable(), l.newGate()
	job := l.workspace(d, thing("test_thing", "a", fmt.Sprintf(`script = "%s\nsleep 1500ms"`, gate.step()))).Go("apply", "-auto-approve")
	gate.await(1)
	l.Check(syscall.Kill(anchorOf(d), syscall.SIGKILL))
	gate.open()
	job.Succeed()
}

func TestANewDaemonClearsUpAfterAKilledOne(t *testing.T) {
	l := newLab(t)
	killed := l.servePortable()
	config, grandchild := leavesAGrandchild(l)
	w := l.workspace(killed, config)
	w.Put(rig.Files{"creds": "copied"})
	backend := observe(w).Pid
	killed.Kill()
	l.Await("the backend and its child end", func() bool { return !rig.Alive(backend) && !rig.Alive(grandchild()) })

	next := l.ServeIn(killed.Dir, testProviderFlag(6))
	same(t, "files", len(next.Footprint().Files), 2) // its two sockets
	observe(w.Through(next))
}
