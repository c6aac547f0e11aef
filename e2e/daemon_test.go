package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestFilesThatCallsNameAreNotKeptInMemory(t *testing.T) {
	l := newLoadLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, thing("test_thing", "a", "")).Shimmed(d).With(l.portable())
	var config strings.Builder
	for i := range 300 {
		name := fmt.Sprint("site/", i)
		l.Write(w.Path(name), "")
		l.Check(os.Truncate(w.Path(name), 1e6))
		config.WriteString(thing("test_thing", fmt.Sprint("a", i), fmt.Sprintf("value = %q", name)))
	}
	w.Put(rig.Files{"main.tf": config.String()})
	job, most := w.Go("validate"), int64(0)
	l.Await("the daemon is there", d.Answers)
	l.Await("the run has ended", func() bool { most = max(most, rig.OwnMemory(d.Pid())); return !job.Running() })
	job.Succeed()
	same(t, fmt.Sprint("the daemon's ", most, " bytes are under 150 MiB"), most < 150<<20, true)
}

func TestARunIsNotStuckBehindItsOwnBusyBackend(t *testing.T) {
	l := newLab(t)
	meet := fmt.Sprintf("script = \"meet 2 %s\"\n", l.NewDir("meeting"))
	aliased := "provider \"test\" {\nalias = \"other\"\nlabel = \"other\"\n}\n"
	d := l.servePortable("--max-backends=1")
	l.workspace(d, aliased+thing("test_thing", "a", meet)+thing("test_thing", "b", meet+"provider = test.other")).Must("apply", "-auto-approve")
	same(t, "starts over the cap", d.Settle().Pool.OverCap, 1)
}

func TestADaemonMendsItsSocketsAndItsDirectory(t *testing.T) {
	l := newLab(t)
	for _, script := range []string{`rm "$0"/p-*.sock`, `rm -r "$0"/*`, `rm -r "$0"`} {
		served, onDemand := l.servePortable(), l.OnDemand()
		direct := l.workspace(served, reporting("", ""))
		shimmed := l.installed(tools.Terraform, reporting("", "")).Shimmed(onDemand).With(l.portable())
		observe(direct)
		observe(shimmed)
		first := onDemand.Pid()
		for _, d := range []*rig.Daemon{served, onDemand} {
			l.Start(exec.Command("sh", "-ec", script, d.Dir)).Succeed()
		}
		same(t, script+": a shimmed run is in a daemon", inDaemon(onDemand, observe(shimmed)), true)
		l.Await("at most one daemon is left", func() bool { return onDemand.Pid() == first || !rig.Alive(first) })
		l.Await("the sockets are back", func() bool {
			sockets, _ := filepath.Glob(served.Dir + "/*.sock")
			return len(sockets) == 2
		})
		same(t, script+": a direct run is in its daemon", inDaemon(served, observe(direct)), true)
	}
}

func TestIdleBackendsLeaveDescriptorsForNewRuns(t *testing.T) {
	l := newLoadLab(t)
	d := l.OnDemand()
	for i := range 24 {
		w := l.installed(tools.Terraform157, reporting(fmt.Sprintf(`label = "%d"`, i), "")).Shimmed(d).With(l.portable())
		shim := w.CLI
		w.CLI = "sh"
		w.Must("-ec", `ulimit -n 128; "$0" plan`, shim)
	}
	same(t, "idle backends", len(d.Settle().Backends), 5)
}

func TestAnIdleBackendLeavesItsWorkspaceAndKeepsNoCredentialsOnDisk(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	l.Write(l.Home+"/tfpool.hcl", portableTest)
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With("TFPOOL_CONFIG="+l.Home+"/tfpool.hcl", "CREDENTIALS=token")
	w.Put(rig.Files{"token": "planted-secret"})
	portable := observe(w).Pid
	holding := func(flags string) string {
		return l.Start(exec.Command("grep", flags, "--devices=skip", "planted-secret", d.Dir)).Wait().Stdout
	}
	contains(t, holding("-Rl"), "cwd/token")
	same(t, "files on disk with the secret", holding("-rl"), "")

	pinned := observe(w.With("CREDENTIALS=../" + filepath.Base(w.Dir) + "/token")).Pid
	same(t, "the pinned backend is warm", rig.Alive(pinned), true)
	l.Await("the pinned backend has ended", func() bool { return !rig.Alive(pinned) })
	same(t, "the portable backend is warm", rig.Alive(portable), true)
}

func TestNoProviderRunsFromAPackageDirThatOthersCanWrite(t *testing.T) {
	l := newLab(t)
	d, open := l.OnDemand(), l.NewDir("packages")
	l.Check(os.Chmod(open, 0o777))
	l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable(), "TFPOOL_PACKAGE_DIR="+open).Must("plan")
	contains(t, d.Log(), "another user could replace")
	copies, err := os.ReadDir(open)
	l.Check(err)
	same(t, "copies", len(copies), 0)
}

func TestADaemonMakesWayForNewSettingsOnceItsRunsHaveEnded(t *testing.T) {
	l := newLab(t)
	d, gate, file := l.OnDemand(), l.newGate(), l.Home+"/tfpool.hcl"
	l.Write(file, portableTest)
	shimmed := func(config string) rig.Workspace {
		return l.installed(tools.Terraform, config).Shimmed(d).With("TFPOOL_CONFIG=" + file)
	}
	w := shimmed(reporting("", ""))
	underWay := shimmed(reporting("", gate.script())).Go("plan")
	gate.await(1)
	first := d.Pid()
	l.Write(file, "max-backends = 7\n"+portableTest)
	observe(w)
	same(t, "the daemon, while it has a run", d.Pid(), first)
	gate.open()
	underWay.Succeed()
	d.Settle()
	same(t, "a run is in a daemon", inDaemon(d, observe(w)), true)
	differ(t, "the daemon", d.Pid(), first)
	second := d.Pid()
	observe(w.With("TFPOOL_CACHE_DIR=" + l.NewDir("cache")))
	same(t, "the daemon, with the same settings", d.Pid(), second)
}

func TestTheFirstReleaseAndThisOneReplaceEachOthersDaemons(t *testing.T) {
	l := newLab(t)
	if _, err := os.Stat(programs.FirstRelease()); err != nil {
		t.Skip("NOT RUN: this checkout lacks the commit of the first release")
	}
	d := l.OnDemand()
	present := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	earlier := present
	earlier.CLI = l.Link(programs.FirstRelease(), "terraform")
	last := 0
	for _, w := range []rig.Workspace{earlier, present, earlier, present} {
		same(t, "the run is in a daemon", inDaemon(d, observe(w)), true)
		differ(t, "the daemon", d.Pid(), last)
		last = d.Pid()
		d.Settle()
	}
}
