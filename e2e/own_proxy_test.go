package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestAppliesRecordEverythingWhateverBecomesOfTheDaemon(t *testing.T) {
	t.Parallel()
	kill := func(l lab, pids ...int) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		l.Await("they die", func() bool { return !slices.ContainsFunc(pids, rig.Alive) })
	}
	for name, harm := range map[string]func(lab, *rig.Daemon){
		"killed":  func(l lab, d *rig.Daemon) { kill(l, d.Pid()) },
		"stopped": func(_ lab, d *rig.Daemon) { d.Stop("--force") },
		"frozen":  func(l lab, d *rig.Daemon) { l.Cleanup(l.Freeze(d.Pid())) },
		// This is what removing its first caller's cgroup does.
		"killed with all that it started": func(l lab, d *rig.Daemon) { kill(l, append(d.Children(), d.Pid())...) },
		"its directories removed": func(l lab, d *rig.Daemon) {
			pid := d.Pid()
			l.Cleanup(func() { kill(l, pid) })
			l.Await("they are removed", func() bool { // rm fails if a socket comes back while it works
				return l.Start(exec.Command("sh", "-c", `rm -rf "$0" "$1"/* "$2"/.cache "$2"/copies`, d.Dir, l.Temp, l.Home)).Wait().Code == 0
			})
		},
		"replaced by another build": func(l lab, d *rig.Daemon) {
			kill(l, d.Pid())
			other := *l.Lab
			other.Race = false
			other.ServeIn(d.Dir, "--share=none")
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			d, gate := l.OnDemand(), l.newGate()
			shimmed := func(cli tools.Tool, config string) rig.Workspace {
				return l.installed(cli, config).Shimmed(d).With(l.portable(), "TFPOOL_PACKAGE_DIR="+l.Home+"/copies")
			}
			shimmed(tools.Terraform, reporting("", "")).Must("plan")
			var workspaces []rig.Workspace
			var jobs []*rig.Job
			for i := range 4 {
				w := shimmed(clis[i%len(clis)], tenCreates(gate)+`
provider "test" {
  alias = "late"
  label = test_thing.each[0].label
}`+"\n"+thing("test_thing", "late", "provider = test.late\ncount = 1"))
				workspaces, jobs = append(workspaces, w), append(jobs, w.Go("apply", "-auto-approve"))
			}
			gate.await(40)
			harm(l, d)
			gate.open()
			for i, w := range workspaces {
				jobs[i].Succeed()
				same(t, "objects made, and recorded with one more", []int{strings.Count(l.Read(w.Path("made")), "made"), recorded(w)}, []int{10, 11})
			}
		})
	}
}

func TestAnOwnProxyEndsWithItsCLIAndLeavesNothing(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM} {
		config, grandchild := leavesAGrandchild(l)
		gate := l.newGate()
		w := l.installed(tools.Terraform, config+slowCreate(gate)).Shimmed(d).With("TFPOOL_SHARE=none")
		w.Put(rig.Files{"creds": "x"})
		job := w.Go("apply", "-auto-approve")
		backend, proxies := gate.await(1)[0], l.OwnProxies()
		for _, descriptor := range []int{1, 2} {
			own, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", proxies[0], descriptor))
			callers, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", job.Pid(), descriptor))
			differ(t, "the outputs of the proxy and the CLI", own, callers)
		}
		if signal == syscall.SIGINT { // as a terminal sends it
			l.Check(syscall.Kill(-job.Pid(), signal))
		} else {
			job.Signal(signal)
		}
		job.Fail()
		if signal != syscall.SIGKILL {
			contains(t, l.Read(w.Path("terraform.tfstate")), `"label": "partial"`)
		}
		l.Await("nothing is left", func() bool { return !slices.ContainsFunc(append(proxies, backend, grandchild()), rig.Alive) })
	}
	left, _ := filepath.Glob(l.Temp + "/plugin*")
	same(t, "files left, and whether there is a daemon", fmt.Sprint(left, d.Answers()), "[] false")
}

func TestARunNeverGetsTheLimitsOfWhoeverStartedTheDaemon(t *testing.T) {
	l := newLab(t)
	for _, first := range []string{`ulimit -f 100000;`, `nice -n 19`, `taskset -c "$(sed -n 's/^Cpus_allowed_list:.\([0-9]*\).*/\1/p' /proc/self/status)"`, `ulimit -t 1000;`} {
		w := l.installed(tools.Terraform157, reporting("", `script = "sh (ulimit -a; nice; grep Cpus_allowed /proc/self/status) >>`+l.Home+`/got"`))
		got := func(w rig.Workspace) string {
			l.Write(l.Home+"/got", "")
			w.Must("plan")
			return l.Read(l.Home + "/got")
		}
		shimmed := w.Shimmed(l.OnDemand()).With(l.portable())
		shell(shimmed, first+` "$0" plan`).Succeed()
		same(t, "after "+first, got(shimmed), got(w))
	}
}

func TestABadWorkspaceHarmsOnlyItsOwnRun(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	for _, version := range []string{`"< 99999999999999999999"`, strings.Repeat("!", 1500000) + "true"} {
		w := l.installed(tools.Terraform, reporting("", ""))
		w.Put(rig.Files{"versions.tf": strings.Replace(rig.RequireTest(6), `"6.0.0"`, version, 1)})
		w.Shimmed(d).Go("plan").Fail("not falling back to the plain CLI")
	}
	same(t, "the daemon is there", d.Answers(), true)
}

func TestAProviderCanReadTheRunsOpenFiles(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		w := l.installed(cli, "variable \"f\" {}\n"+reporting(`credentials_file = var.f`, "")).Shimmed(l.OnDemand()).With(l.portable())
		w.CLI, w.Env = "bash", append(w.Env, "CLI="+w.CLI)
		contains(l.t, w.Must("-c", `"$CLI" plan -var f=<(printf alice)`).Stdout, "alice", "TF_LOG_SDK=off")
		contains(l.t, w.Must("-c", `TF_VAR_f=/dev/fd/5 "$CLI" plan 5< <(printf bob)`).Stdout, "bob")
	})
}

func TestAHelperCanPromptOnTheRunsTerminal(t *testing.T) {
	l := newLab(t)
	l.Write(l.Home+"/.test/credentials", "credential_process")
	l.Write(l.Home+"/named", "credential_process")
	prompt := `script = "sh echo Code: >/dev/tty; read code </dev/tty; echo $code >answer"`
	for block, home := range map[string]string{prompt: l.Home, prompt + "\ncredentials_file = \"" + l.Home + "/named\"": l.NewDir("home")} {
		w := l.installed(tools.Terraform, reporting(block, "")).Shimmed(l.OnDemand()).With(l.portable(), "HOME="+home)
		cmd := w.Command("plan")
		terminal := l.NewTerminal(cmd)
		_, err := terminal.WriteString("123456\n")
		l.Check(err)
		l.Start(cmd).Succeed()
		same(t, "what the helper read", l.Read(w.Path("answer")), "123456\n")
	}
}

func TestACopyOfATokenFileKeepsItsMode(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting(`credentials_file = "token"`, "")).Shimmed(d).With(l.portable())
	w.Put(rig.Files{"token": "x"})
	for _, mode := range []os.FileMode{0o600, 0o644} {
		l.Check(os.Chmod(w.Path("token"), mode))
		info, err := os.Stat(observe(w).Dir + "/token")
		l.Check(err)
		same(t, "mode", info.Mode().Perm(), mode)
	}
}

func TestTheDaemonsLimitAndFiguresCoverOwnProxies(t *testing.T) {
	l := newLab(t)
	d, gate := l.Serve("--max-backends=2", "--metrics-address=0", "--queue-timeout=1h"), l.newGate()
	var jobs []*rig.Job
	for range 3 {
		jobs = append(jobs, l.installed(tools.Terraform, slowCreate(gate)).Shimmed(d).Go("apply", "-auto-approve"))
	}
	pids := gate.await(2)
	l.Await("the third run waits, and the others have reported", func() bool {
		status := d.Status()
		return len(status.Waiting) == 1 && len(status.Backends) == 2 && status.Sessions.Expected["private"] == 4
	})
	status := d.Status()
	same(t, "runs, and creates under way", []int{status.Runs, len(gate.arrivals())}, []int{3, 2})
	same(t, "the waiting command", status.Waiting[0].Command, "apply")
	for _, b := range status.Backends {
		same(t, "listed, and with its memory", []bool{slices.Contains(pids, b.Pid), b.Memory > 0}, []bool{true, true})
	}
	gate.open()
	for _, job := range jobs {
		job.Succeed()
	}
	d.Settle()
	_, scrape := l.get(d, "/metrics")
	matches(t, scrape, `^tfpool_backends_started_total 6$`, `^tfpool_expected_total{tfpool_reason="private"} 6$`, `^tfpool_misses_total{tfpool_reason="private"} 0$`,
		`^rpc_server_call_duration_seconds_count{.*ApplyResourceChange.*} 3$`)
}

func TestARunThatGetsNoRoomInTimeFailsBeforeTheCLIStarts(t *testing.T) {
	l := newLab(t)
	d, gate := l.Serve("--max-backends=1", "--queue-timeout=2s"), l.newGate()
	holder := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(d).Go("apply", "-auto-approve")
	gate.await(1)
	l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With("TFPOOL_STRICT=0").Go("plan").Fail("the CLI was not started", "Raise max-backends")
	gate.open()
	holder.Succeed()
}

func TestAWriteInAnOwnProxyRetiresTheReadersEvenOfALaterDaemon(t *testing.T) {
	l := newLab(t)
	d, gate, remote := l.OnDemand(), l.newGate(), l.Home+"/object"
	l.Write(remote, "old")
	shimmed := func(config string) rig.Workspace {
		return l.installed(tools.Terraform157, config).Shimmed(d).With(l.portable())
	}
	writer := shimmed(thing("test_thing", "a", fmt.Sprintf("file = %q\nvalue = \" new\"\n%s", remote, gate.script()))).Go("apply", "-auto-approve")
	gate.await(1)
	d.Stop("--force")
	reader := shimmed(reporting("", fmt.Sprintf("cached_file = %q", remote)))
	same(t, "before", observe(reader).CachedFile, "old")
	gate.open()
	writer.Succeed()
	same(t, "after", observe(reader).CachedFile, "old new")
}

func TestManyAliasesFinishUnderACapOfEightInAnOwnProxy(t *testing.T) {
	l := newLoadLab(t)
	config, want := chain(either(24, 200))
	w := l.installed(tools.Terraform, config).Shimmed(l.Serve("--max-backends=8"))
	job, most := w.Go("apply", "-auto-approve"), 0
	for ; job.Running(); time.Sleep(100 * time.Millisecond) {
		for _, proxy := range l.OwnProxies() {
			children, _ := l.ChildrenOf(proxy)
			most = max(most, len(slices.DeleteFunc(children, func(pid int) bool { return !rig.Alive(pid) })))
		}
	}
	job.Succeed()
	same(t, "labels", w.Output("labels"), want)
	same(t, "most processes at once", most, 8)
}

func TestARunThatTheDaemonCannotServeUsesItsOwnProxy(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	same(t, "in the daemon", inDaemon(d, observe(w)), true)
	l.Write(l.Home+"/file", "")
	// Without a run under way, the daemon would make way for one with the caller's settings.
	gate, busy := l.newGate(), w
	busy.Dir = l.installed(tools.Terraform, reporting("", gate.script())).Dir
	underWay := busy.Go("plan")
	gate.await(1)
	defer underWay.Succeed()
	defer gate.open()
	for _, variable := range []string{"TFPOOL_SHARE=all", "TFPOOL_MAX_AGE=9h", "TFPOOL_CONFIG=", "TFPOOL_DIR=" + l.Home + "/file/pool"} {
		process := observe(w.With(variable))
		same(t, variable+": pooled, and in the daemon", []bool{startedByTfpool(process), inDaemon(d, process)}, []bool{true, false})
	}
	contains(t, d.Log(), "the daemon was started with share = reads", "another max-age", "other settings for")
}

func TestAConsoleExporterDoesNotEndAnOwnProxy(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	w := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(l.OnDemand())
	job := w.With("TFPOOL_SHARE=none", "OTEL_TRACES_EXPORTER=console", "OTEL_BSP_SCHEDULE_DELAY=1").Go("apply", "-auto-approve")
	gate.await(1)
	gate.open()
	job.Succeed()
}

func TestAnOwnProxysCrashIsInTheLog(t *testing.T) {
	l := newLab(t)
	d, gate := l.OnDemand(), l.newGate()
	job := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(d).With("TFPOOL_SHARE=none").Go("apply", "-auto-approve")
	gate.await(1)
	l.Check(syscall.Kill(l.OwnProxies()[0], syscall.SIGABRT))
	job.Fail()
	contains(t, d.Log(), "goroutine ", "own.Serve")
}
