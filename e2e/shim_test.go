package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func filesIn(w rig.Workspace) (names []string) {
	w.Check(fs.WalkDir(os.DirFS(w.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

// shell runs a script in a workspace, with its CLI as $0.
func shell(w rig.Workspace, script string) *rig.Job {
	cli := w.CLI
	w.CLI = "sh"
	return w.Go("-c", script, cli)
}

func TestTheShimIsInvisible(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d := l.OnDemand()
			files := rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": thing("test_thing", "a", "")}
			plain, shimmed := l.NewWorkspace(l.Tool(cli), files), l.NewWorkspace(l.Tool(cli), files).Shimmed(d)
			for _, script := range []string{
				`"$0" plan`, `"$0" -version`, `"$0" init >/dev/null; cat .terraform.lock.hcl`, `"$0" plan -help`, `"$0" no-such-command`,
				`"$0" plan -detailed-exitcode`, `echo no | TF_INPUT=1 "$0" apply`, `echo '1 + 2' | "$0" console`, `"$0" plan -out=saved`,
			} {
				want, got := shell(plain, script).Wait(), shell(shimmed, script).Wait()
				same(t, script, []string{fmt.Sprint(got.Code), got.Stdout, got.Stderr}, []string{fmt.Sprint(want.Code), want.Stdout, want.Stderr})
			}
			// OpenTofu leaves an empty file beside each package that it has installed itself.
			same(t, "files", filesIn(shimmed), slices.DeleteFunc(filesIn(plain), func(name string) bool { return strings.HasSuffix(name, runtime.GOARCH+".lock") }))
			differ(t, "backends started", d.Status().Pool.Started, 0)

			plain.Dir, shimmed.Dir = shimmed.Dir, plain.Dir // each applies the other's plan
			for _, w := range []rig.Workspace{plain, shimmed} {
				contains(t, w.Must("apply", "saved").Text(), "1 added")
			}
		})
	}
}

func TestASignalReachesTheCLIThroughTheShim(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	w := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(l.OnDemand())
	job := w.Go("apply", "-auto-approve")
	gate.await(1)
	job.Signal(syscall.SIGTERM)
	job.Fail("context canceled")
	contains(t, l.Read(w.Path("terraform.tfstate")), `"label": "partial"`)
}

func TestFiftyFirstRunsStartOneDaemonAndMakeOneCopy(t *testing.T) {
	l := newLab(t)
	d, copies := l.OnDemand(), l.NewDir("copies")
	first := l.installed(tools.Terraform157, reporting("", ""))
	ownCopy(first)
	var workspaces []rig.Workspace
	for range 50 {
		w := first.Shimmed(d).With(l.portable(), "TFPOOL_PACKAGE_DIR="+copies, "PATH="+filepath.Dir(first.CLI))
		w.Dir = l.NewDir("ws")
		l.Start(exec.Command("cp", "-rl", first.Dir+"/.", w.Dir)).Succeed()
		workspaces = append(workspaces, w)
	}
	ownInode := l.installed(tools.Terraform157, reporting("", ""))
	ownCopy(ownInode)
	workspaces[0].Dir = ownInode.Dir

	atOnce(workspaces, "plan")
	same(t, "daemons", strings.Count(d.Log(), "msg=ready"), 1)
	same(t, "configured backends", len(d.Configured()), 1)
	programs, _ := filepath.Glob(copies + "/*/*/terraform-provider-*")
	same(t, "copies", len(programs), 1)
	d.Stop()
	left, _ := os.ReadDir(copies)
	same(t, "left after stop", len(left), 0)
}

func TestTheDaemonKeepsNothingOfItsFirstCaller(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With("PLANTED=secret")
	// The pipeline ends only when nothing holds its pipe.
	job := shell(w, `umask 002; "$0" plan 2>&1 7>&1 | cat`)
	contains(t, job.Succeed().Text(), "Changes to Outputs")

	daemon, err := procfs.NewProc(d.Pid())
	l.Check(err)
	env, _ := daemon.Environ()
	dir, _ := daemon.Cwd()
	stat, _ := daemon.Stat()
	same(t, "environment", env, []string{"TFPOOL_CACHE_DIR=" + l.Home + "/.cache/tfpool", "TFPOOL_DIR=" + d.Dir, "TFPOOL_DEFAULT_CONFIG=" + l.Home + "/.config/tfpool/config.hcl"})
	same(t, "directory", dir, "/")
	same(t, "session and group", []int{stat.Session, stat.PGRP}, []int{d.Pid(), d.Pid()})
	same(t, "name", stat.Comm, "tfpool")
}

func TestTheDaemonAndItsCopyGoWhenUnused(t *testing.T) {
	l := newLab(t)
	d, copies := l.OnDemand(), l.NewDir("copies")
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable(), "TFPOOL_IDLE_TIMEOUT=2s", "TFPOOL_PACKAGE_DIR="+copies)
	ownCopy(w)
	countCopies := func() int {
		programs, _ := filepath.Glob(copies + "/*/*/*")
		return len(programs)
	}
	w.Must("plan")
	l.Await("the copy is made", func() bool { return countCopies() == 1 })
	pid := d.Pid()
	l.Await("the copy goes", func() bool { return countCopies() == 0 })
	same(t, "the daemon had left already", strings.Contains(d.Log(), "msg=stopping"), false)
	l.Await("the daemon exits", func() bool { return !rig.Alive(pid) })
	w.With("TFPOOL_IDLE_TIMEOUT=1h").Must("plan") // so that this daemon does not exit while the test stops it
}

func TestTheShimNeverFindsItself(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform157, reporting("", "")).With("TFPOOL_DIR="+d.Dir, "TFPOOL_STRICT=1")
	link, copied, wrapper := l.Link(programs.Tfpool(), "terraform1.5.7"), l.NewDir("bin"), l.NewDir("bin")
	l.Start(exec.Command("cp", programs.Tfpool(), copied+"/terraform1.5.7")).Succeed()
	l.Check(os.WriteFile(wrapper+"/terraform1.5.7", []byte("#!/bin/sh\nterraform1.5.7 \"$@\""), 0o755))
	cli, shims := filepath.Dir(l.Link(w.CLI, "terraform1.5.7")), filepath.Dir(link)+":"+copied

	w.CLI = link
	same(t, "exit code with no CLI", w.With("PATH="+shims).Go("plan").Fail("other than tfpool itself", "add its directory to PATH").Code, 127)
	for _, path := range []string{shims + ":" + cli, cli + ":" + shims, shims + ":" + wrapper + ":" + cli} {
		before := 0
		if d.Answers() {
			before = d.Status().Schemas.Trimmed
		}
		w.With("PATH=" + path).Must("plan")
		same(t, "runs served", d.Status().Schemas.Trimmed, before+1)
	}
}

func TestTheUsersOwnEntriesAreKept(t *testing.T) {
	l := newLab(t, tools.Random)
	theirs, d := l.servePortable(), l.OnDemand()
	w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": reporting("", "") + `resource "random_pet" "p" {}`, "versions.tf": rig.RequireTest(6)})
	w.Must("init")
	pid := observe(w.Through(theirs).Shimmed(d)).Pid
	same(t, "their daemon's backend", slices.Contains(theirs.Children(), pid), true)
	served := d.Status().Providers
	same(t, "what the shim's daemon serves", fmt.Sprint(len(served), served[0].Source), "1hashicorp/random")
}

func TestACLIInsideAProvisionerWorks(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"linked", "run"} {
		t.Run(how, func(t *testing.T) {
			l := newLab(t)
			d := l.OnDemand()
			inner := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"versions.tf": rig.RequireTest(5), "main.tf": reporting(`label = "inner"`, "")})
			outer := l.installed(tools.Terraform, thing("test_thing", "a", fmt.Sprintf(`provisioner "local-exec" {
    command     = "terraform init && terraform apply -auto-approve"
    working_dir = %q
  }`, inner.Dir))).Shimmed(d).With("TFPOOL_MAX_BACKENDS=1")
			args := []string{"apply", "-auto-approve"}
			if how == "run" {
				outer = outer.With("PATH=" + filepath.Dir(inner.CLI) + ":/usr/bin:/bin")
				outer.CLI, args = programs.Tfpool(), append([]string{"run", "--", "terraform"}, args...)
			}
			outer.Must(args...)
			same(t, "label", reportOf(inner, "report").Label, "inner")
			contains(t, l.Read(inner.Path(".terraform.lock.hcl")), `"5.0.0"`)
			same(t, "runs served", d.Settle().Schemas.Trimmed, 2)
		})
	}
}

func TestAFallbackIsSilentAndLogged(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	strict := l.installed(tools.Terraform, reporting("", "")).Shimmed(d)
	strict.Must("plan")
	l.Write(l.Home+"/bad.hcl", "\nshare = 1")
	for variable, reason := range map[string]string{
		"TFPOOL_MAX_BACKENDS=many":             "TFPOOL_MAX_BACKENDS: not a count",
		"TFPOOL_CONFIG=" + l.Home + "/bad.hcl": "bad.hcl:2: share",
	} {
		w := strict.With(variable)
		same(t, "exit code when strict", w.Go("plan").Fail("TFPOOL_STRICT", reason).Code, 1)
		result := w.With("TFPOOL_STRICT=0").Must("apply", "-auto-approve")
		same(t, "tfpool spoke", strings.Contains(result.Text(), "tfpool:"), false)
		same(t, "the provider was pooled", startedByTfpool(reportOf(w, "report")), false)
		contains(t, d.Log(), reason)
	}
}

func TestWhatIsSwitchedOffRunsPlain(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d)
	w.With("TFPOOL_DISABLE=1", "TFPOOL_SHARE=broken").Must("plan")
	same(t, "a daemon was started", d.Answers(), false)
	l.Write(l.Home+"/tfpool.hcl", `provider "tfpool/test" { unpooled = true }`)
	w.With("TFPOOL_CONFIG=" + l.Home + "/tfpool.hcl").Must("plan")
	same(t, "providers served", len(d.Status().Providers), 0)
}

func TestAFrozenDaemonOnlyDelaysARun(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With("TFPOOL_STRICT=0")
	w.Must("plan")
	thaw := l.Freeze(d.Pid())
	result := w.Go("plan").Wait()
	thaw()
	same(t, "exit code", result.Code, 0)
	contains(t, d.Log(), "i/o timeout")
}

func TestVerifyComparesPlansAndChangesNothing(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, thing("test_thing", "a", "")).With("TFPOOL_DIR="+d.Dir, l.portable())
	cli, before := w.CLI, filesIn(w)
	w.CLI = programs.Tfpool()
	contains(t, w.Must("verify", "--", cli, "plan", "-out=mine", "-detailed-exitcode").Stdout, "tfpool/test", "Plain:", "Pooled, warm:", "The plans are equal.")
	same(t, "files", filesIn(w), before)
	w.Go("verify", "--", cli, "apply").Fail("runs only a plan")

	// A portable backend stands elsewhere, and every process has another pid.
	w.Put(rig.Files{"main.tf": reporting("", "") + `output "dir" { value = jsondecode(data.test_process.p.report).Dir }`})
	result := w.Go("verify", "--", cli, "plan").Fail("The plans differ at: .output_changes.dir.after", "differ there too: .output_changes.report.after")
	same(t, "exit code", result.Code, 3)
	same(t, "a value is quoted", strings.Contains(result.Text(), w.Dir), false)
	left, _ := filepath.Glob(l.Temp + "/tfpool-verify*")
	same(t, "saved plans left", len(left), 0)

	w.Put(rig.Files{"main.tf": "", "versions.tf": "terraform {}", ".terraform.lock.hcl": ""})
	w.Go("verify", "--", cli, "plan").Fail("nothing to compare")
}

func TestTheShimReplacesTheEntriesOfADaemonThatIsGone(t *testing.T) {
	l := newLab(t)
	gone, d := l.servePortable(), l.OnDemand()
	gone.Stop()
	d.Dir = gone.Dir
	same(t, "pooled", isPooled(l.installed(tools.Terraform, reporting("", "")).Through(gone).Shimmed(d)), true)
}

func TestADaemonWhoseDirectoryWasRemovedSparesItsSuccessor(t *testing.T) {
	l := newLab(t)
	old := l.servePortable()
	thaw := l.Freeze(old.Pid()) // or it might take its directory back first
	l.Check(os.RemoveAll(old.Dir))
	w := l.workspace(l.ServeIn(old.Dir, testProviderFlag(6)), reporting("", ""))
	thaw()
	before := observe(w).Pid
	old.TrySignal(syscall.SIGTERM) // it may have noticed its successor, and exited already
	old.Succeed()
	same(t, "backend", observe(w).Pid, before)
}

func TestEnvKeepsTheUsersOwnEntries(t *testing.T) {
	l := newLab(t, tools.Random)
	theirs, ours := l.servePortable(), l.Serve(l.Provider(tools.Random), testProviderFlag(5))
	w := l.reattached(theirs, reporting("", "")+`resource "random_pet" "p" {}`)
	shell(w, fmt.Sprintf(`eval "$(%s env --dir %s)" && "$0" apply -auto-approve`, programs.Tfpool(), ours.Dir)).Succeed()
	same(t, "runs that each daemon served", []int{theirs.Status().Schemas.Trimmed, ours.Status().Schemas.Trimmed}, []int{1, 1})
}

func TestAWorkspaceFromBeforeLockFilesSaysWhyItIsPlain(t *testing.T) {
	l := newLab(t)
	w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": "locals {}", ".terraform/plugins/selections.json": "{}"})
	w.Shimmed(l.OnDemand()).Go("plan").Fail("Terraform 0.13 or older", "use 0.14")
}
