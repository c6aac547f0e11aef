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

	"github.com/tfpool/tfpool/e2e/internal/report"
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestTwoAWSVersionsRunSideBySide(t *testing.T) {
	l := newLab(t, tools.AWS4, tools.AWS6)
	d, moto := l.OnDemand(), l.StartMoto()
	var workspaces []rig.Workspace
	for _, version := range []tools.Tool{tools.AWS4, tools.AWS6} {
		workspaces = append(workspaces, l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{
			"main.tf":    rig.Require(version) + moto.Provider("us-west-1", rig.DummyKeys) + rig.VPC,
			"backend.tf": moto.S3Backend(l.Lab, tools.Terraform, "v"+version.Version),
		}).Shimmed(d))
	}
	atOnce(workspaces, "init")
	atOnce(workspaces, "apply", "-auto-approve")
	for i, w := range workspaces {
		// Only version 6 records a region.
		same(t, "the state has a region", strings.Contains(w.Must("state", "pull").Stdout, `"region"`), i == 1)
	}
	status := d.Status()
	same(t, "schemas trimmed", status.Schemas.Trimmed, 2)
}

// isPooled reports whether tfpool, and not the CLI, started the provider that served the workspace.
func isPooled(w rig.Workspace) bool {
	w.Helper()
	return startedByTfpool(observe(w))
}

func startedByTfpool(process report.Process) bool {
	return slices.Contains(process.Env, "TF_LOG_SDK=off")
}

// inDaemon reports whether a process was one of a daemon's own backends.
func inDaemon(d *rig.Daemon, process report.Process) bool {
	return slices.ContainsFunc(process.Env, func(entry string) bool { return strings.HasPrefix(entry, "PLUGIN_UNIX_SOCKET_DIR="+d.Dir) })
}

func TestProvidersAreFoundWhereTheCLIFindsThem(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	fresh := func(env ...string) rig.Workspace {
		w := l.NewWorkspace(l.Tool(tools.Terraform), nil).Shimmed(d).With(env...)
		w.Dir = filepath.Join(w.Dir, "a späce")
		w.Put(rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": reporting("", "")})
		return w
	}
	for _, variable := range []string{"TF_DATA_DIR=../dätä dir", "TF_PLUGIN_CACHE_DIR=" + l.NewDir("cache")} {
		w := fresh(variable)
		w.Must("init")
		same(t, variable, isPooled(w), true)
	}

	w := fresh("TF_DATA_DIR=data")
	w.Must("init")
	above := w
	above.Dir = filepath.Dir(w.Dir)
	above.Must("-chdir=a späce", "apply", "-refresh-only", "-auto-approve")
	same(t, "-chdir", startedByTfpool(reportOf(w, "report")), true)

	override := l.NewDir("override")
	l.Check(os.WriteFile(override+"/terraform-provider-test", fmt.Appendf(nil, "#!/bin/sh\nBUILD=mine exec %s", programs.TestProvider(5)), 0o755))
	l.Write(l.Home+"/dev.tfrc", fmt.Sprintf("provider_installation {\n dev_overrides { \"tfpool/test\" = %q }\n}", override))
	w = w.With("TF_CLI_CONFIG_FILE=" + l.Home + "/dev.tfrc")
	same(t, "dev_overrides", isPooled(w), true)
	contains(t, fmt.Sprint(reportOf(w, "report").Env), "BUILD=mine")
}

func TestTheShimRefusesWhatThePlainCLIRefuses(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d := l.OnDemand()
			for reason, spoil := range map[string]func(rig.Workspace, string){
				"matches none of the lock file's hashes": func(w rig.Workspace, program string) {
					l.Start(exec.Command("sh", "-c", `cp -p "$0" "$1" && printf x | dd of="$0" bs=1 seek=9 conv=notrunc && touch -r "$1" "$0"`, program, w.Home+"/was")).Succeed()
				},
				"does not meet the configuration's constraints": func(w rig.Workspace, _ string) {
					w.Put(rig.Files{"pin_override.tf": rig.RequireTest(5)})
				},
				"it is not installed": func(w rig.Workspace, _ string) { l.Check(os.RemoveAll(packageOf(w))) },
				"not executable":      func(_ rig.Workspace, program string) { l.Check(os.Chmod(program, 0o644)) },
			} {
				plain := l.installed(cli, thing("test_thing", "a", ""))
				program, shimmed := ownCopy(plain), plain.Shimmed(d)
				shimmed.Must("plan")
				spoil(plain, program)
				refusal := plain.Go("plan").Fail().Text()
				shimmed.With("TFPOOL_STRICT=0").Go("plan").Fail(refusal[len(refusal)-100:]) // its start varies
				contains(t, d.Log(), reason)
			}
		})
	}
}

func TestAWarmBackendNeverKeepsAFileBusy(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	program := ownCopy(w)
	before := observe(w).Pid
	l.Write(program, l.Read(programs.TestProvider(6))) // in place, as init does
	w.Must("init", "-upgrade")
	same(t, "backend", observe(w).Pid, before)

	copies, _ := filepath.Glob(d.Status().Providers[0].Path)
	l.Check(os.Remove(copies[0])) // as a cleaner of temp directories does
	same(t, "pooled after the copy was lost", isPooled(w.With("ANOTHER=key")), true)
}

func TestServeRefusesAWorkspaceThatPinsAnotherVersion(t *testing.T) {
	l := newLab(t)
	nameless := filepath.Join(l.Home, "provider")
	l.Start(exec.Command("sh", "-c", `cp "$0" "$1" && echo >>"$1"`, programs.TestProvider(6), nameless)).Succeed()
	w := l.installed(tools.Terraform, thing("test_thing", "a", ""))
	w.Through(l.Serve(testProviderFlag(6))).Must("plan")
	w.Through(l.Serve(testProviderFlag(5))).Go("apply", "-auto-approve").Fail("serves version 5.0.0", "pins version 6.0.0", "tfpool run")
	w.Through(l.Serve("--provider=tfpool/test=" + nameless)).Go("plan").Fail("pins version 6.0.0")
	w.Through(l.Serve(l.settings(fmt.Sprintf("provider \"tfpool/test\" {\n path = %q\n version = \"6.0.0\"\n}", nameless)))).Must("plan")

	w.Put(rig.Files{".terraform.lock.hcl": ""})
	w.Through(l.Serve(testProviderFlag(5))).Go("plan").Fail("does not meet the configuration's constraints")
}

func TestACLIThatInheritsAnotherRunsEntryGetsItsOwnPackage(t *testing.T) {
	l := newLab(t)
	inner := l.installed(tools.Terraform, reporting("", ""))
	l.Write(ownCopy(inner), "#!/bin/sh\nBUILD=inner exec "+programs.TestProvider(6))
	inner.Put(rig.Files{".terraform.lock.hcl": `provider "registry.terraform.io/tfpool/test" { version = "6.0.0" }`})
	older := l.NewWorkspace(inner.CLI, rig.Files{"versions.tf": rig.RequireTest(5), "main.tf": reporting("", "")})
	older.Must("init")
	outer := func(nested rig.Workspace) *rig.Job {
		provisioner := fmt.Sprintf(`provisioner "local-exec" { command = "%s -chdir=%s apply -auto-approve" }`, nested.CLI, nested.Dir)
		return l.installed(tools.Terraform, thing("test_thing", "a", provisioner)).Shimmed(l.OnDemand()).Go("apply", "-auto-approve")
	}
	outer(inner).Succeed()
	contains(t, fmt.Sprint(reportOf(inner, "report").Env), "BUILD=inner")
	outer(older).Fail("does not suit this workspace")
}

func TestFilesAsPeopleSaveThemWorkAsCleanOnesDo(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	windows := strings.NewReplacer("\n", "\r\n")
	w := l.installed(tools.OpenTofu, "\ufeff"+windows.Replace(reporting("", "")))
	l.Write(l.Home+"/tfpool.hcl", "\ufeff"+windows.Replace(portableTest))
	w.Put(rig.Files{
		".terraform.lock.hcl": "\ufeff" + windows.Replace(l.Read(w.Path(".terraform.lock.hcl"))),
		// Only the last of these counts.
		"versions.tf":      rig.RequireTest(4),
		"versions.tofu":    rig.RequireTest(5),
		"override.tf.json": `{"terraform": {"required_providers": {"test": {"source": "tfpool/test", "version": "~> 6.0"}}}}`,
	})
	same(t, "pooled", isPooled(w.Shimmed(d).With("TFPOOL_CONFIG="+l.Home+"/tfpool.hcl")), true)
	same(t, "whole schemas", d.Status().Schemas.Whole, 0)
}

func TestNoNamedFileMakesARunHang(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	l.Check(syscall.Mkfifo(l.Home+"/fifo", 0o600))
	l.Write(l.Home+"/huge", "")
	l.Check(os.Truncate(l.Home+"/huge", 10<<30))
	for name, shares := range map[string]bool{"/dev/zero": true, l.Home + "/huge": false, l.Home + "/fifo": false} {
		named := w.With("CREDENTIALS=" + name)
		first := observe(named).Pid
		same(t, name+" is shared", first == observe(named).Pid, shares)
		w.With("TFPOOL_CONFIG=" + name).Go("plan").Fail("settings file")
	}
	l.Check(os.Link(l.Home+"/huge", filepath.Join(filepath.Dir(ownCopy(w)), "extra")))
	w.Go("plan").Fail("over the size limit")
}

func TestAWrapperThatChangesDirectoryIsCheckedThere(t *testing.T) {
	l := newLab(t)
	elsewhere, w := l.installed(tools.Terraform, reporting("", "")), l.installed(tools.Terraform, reporting("", ""))
	elsewhere.Put(rig.Files{"versions.tf": rig.RequireTest(5)})
	wrapper := l.NewDir("bin") + "/terraform"
	l.Check(os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\ncd %s && exec %s \"$@\"", elsewhere.Dir, w.CLI), 0o755))
	w.CLI = wrapper
	w.Shimmed(l.OnDemand()).With("TFPOOL_TRUST_WRAPPER=1").Go("plan").Fail("does not meet the configuration's constraints")
}

func TestServeRefusesAChangedPackage(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform, reporting("", ""))
	w.Env = append(w.Env, "TF_DATA_DIR="+w.Path(".terraform"))
	program := ownCopy(w)
	l.Write(program, l.Read(program)+"x")
	d := l.Serve("--provider=tfpool/test=" + program)
	w.Through(d).Go("plan").Fail("matches none of the lock file's hashes")
	contains(t, d.Output(), "the package in $TF_DATA_DIR/providers/")
}
