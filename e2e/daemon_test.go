package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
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

func TestTheWorkForACallDoesNotGrowWithTheEnvironment(t *testing.T) {
	l := newLoadLab(t)
	// allocations counts the objects and the bytes that a new daemon allocates for a plan.
	allocations := func(blocks, variables int) (counts [2]int) {
		d := l.servePortable("--metrics-address=0", "--pprof")
		var config strings.Builder
		for i := range blocks {
			config.WriteString(thing("test_thing", fmt.Sprint("a", i), ""))
		}
		w := l.workspace(d, config.String())
		for i := range variables {
			w.Env = append(w.Env, fmt.Sprintf("SERVICE_%d_PORT=tcp://127.0.0.1:%[1]d", i))
		}
		w.Must("plan")
		_, profile := l.get(d, "/debug/pprof/heap?debug=1")
		for i, name := range []string{"Mallocs", "TotalAlloc"} {
			count, err := strconv.Atoi(regexp.MustCompile(`# ` + name + ` = (\d+)`).FindStringSubmatch(profile)[1])
			l.Check(err)
			counts[i] = count
		}
		return counts
	}
	one, many, oneCrowded, manyCrowded := allocations(1, 0), allocations(300, 0), allocations(1, 1400), allocations(300, 1400)
	for i, unit := range []string{"objects", "bytes"} {
		if bare, crowded := many[i]-one[i], manyCrowded[i]-oneCrowded[i]; crowded > bare*3/2 {
			t.Errorf("299 more blocks cost %d %s, but %d with 1,400 variables", bare, unit, crowded)
		}
	}
}

func TestRunsThatFillThePoolAreNotStuckBehindTheirOwnBusyBackends(t *testing.T) {
	t.Parallel()
	for name, runs := range map[string]int{"direct": 3, "shimmed": 2} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			d, everyone := l.servePortable(fmt.Sprint("--max-backends=", runs)), l.NewDir("everyone")
			var workspaces []rig.Workspace
			for range runs {
				// The second alias is not needed until each run's first create holds a backend.
				meet := "meet 2 " + l.NewDir("pair")
				config := fmt.Sprintf(`
resource "terraform_data" "full" {
  provisioner "local-exec" { command = "until test $(ls %s | wc -l) = %d; do sleep 0.05; done" }
}
provider "test" {
  alias = "other"
  label = terraform_data.full.id
}
`, everyone, runs) + thing("test_thing", "a", fmt.Sprintf(`script = "meet 1 %s\n%s"`, everyone, meet)) +
					thing("test_thing", "b", fmt.Sprintf("script = %q\nprovider = test.other", meet))
				if name == "direct" {
					workspaces = append(workspaces, l.reattached(d, config))
				} else {
					workspaces = append(workspaces, l.installed(tools.Terraform, config).Shimmed(d))
				}
			}
			atOnce(workspaces, "apply", "-auto-approve")
			differ(t, "starts over the cap", d.Settle().Pool.OverCap, 0)
		})
	}
}

func TestAConfigureThatHangsHoldsUpNoLaterRun(t *testing.T) {
	l := newLab(t)
	// The first Configure hangs until there is a second.
	d, configures := l.servePortable("--queue-timeout=1s"), l.newGate()
	config := reporting(fmt.Sprintf(`script = "deaf\nmeet 2 %s"`, configures.dir), "")
	w := l.workspace(d, config)
	hung := l.workspace(d, config).Go("plan")
	stuck := configures.await(1)[0]
	timedOut := w.Go("plan").Fail("was not ready in time", "still starting or configuring")
	same(t, "it blames max-backends", strings.Contains(timedOut.Text(), "max-backends"), false)
	hung.Signal(syscall.SIGINT)
	hung.Fail()
	l.Await("the hung backend has ended", func() bool { return !rig.Alive(stuck) })
	same(t, "later runs share a backend", observe(w).Pid, observe(w).Pid)
}

func TestADaemonInAJobsOwnTempDirEndsWithIt(t *testing.T) {
	l := newLab(t)
	common := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(common).With(l.portable())
	for range 2 {
		temp := l.NewDir("job")
		own := &rig.Daemon{Dir: fmt.Sprint(temp, "/tfpool-", os.Geteuid())}
		same(t, "with a dir set, the run is in that daemon", inDaemon(common, observe(w.With("TMPDIR="+temp))), true)
		same(t, "with none, it is in the job's own", inDaemon(own, observe(w.With("TMPDIR="+temp, "TFPOOL_DIR="))), true)
		var status control.Status
		l.Check(json.Unmarshal([]byte(l.Tfpool("status", "--json", "--dir", own.Dir).Succeed().Stdout), &status))
		backends, _ := l.ChildrenOf(status.Pid)
		l.Await("the job's directory is removed", func() bool { return os.RemoveAll(temp) == nil })
		l.Await("its daemon and backends have ended", func() bool { return !slices.ContainsFunc(append(backends, status.Pid), rig.Alive) })
	}
}

func TestTheLongestDirServesAndALongerOneIsLogged(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	d.Dir += strings.Repeat("x", 80-len(d.Dir))
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	same(t, "80 bytes: in the daemon", inDaemon(d, observe(w)), true)
	process := observe(w.With("TFPOOL_DIR=" + d.Dir + "x"))
	same(t, "81 bytes: pooled, and in the daemon", []bool{startedByTfpool(process), inDaemon(d, process)}, []bool{true, false})
	contains(t, l.Read(fmt.Sprint(l.Temp, "/tfpool-", os.Geteuid(), "/tfpool.log")), "too long for a socket (81 bytes, at most 80)")
}

func TestAKilledDaemonLeavesNoCredentials(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, reporting(`credentials_file = "token"`, ""))
	w.Put(rig.Files{"token": "planted-secret"})
	w.Must("plan")
	l.Check(os.RemoveAll(w.Dir))
	holding := func() string {
		return l.Start(exec.Command("grep", "-Rl", "--devices=skip", "planted-secret", l.Root)).Wait().Stdout
	}
	contains(t, holding(), "cwd/token")
	d.Kill()
	same(t, "files with the secret", holding(), "")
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
			thaw := l.Freeze(d.Pid()) // rm fails if a socket comes back while it works
			l.Start(exec.Command("sh", "-ec", script, d.Dir)).Succeed()
			thaw()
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
	same(t, "idle backends", len(d.Settle().Backends), 3)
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
		// The first release notices a CLI's exit a moment late, and is not stopped while it may have a run.
		l.Await("the daemon is idle", func() bool { return d.Settle().IdleSeconds > 0 })
	}
}
