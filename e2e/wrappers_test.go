package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// whichBuild outputs the name that program gave the provider which served the run.
const whichBuild = `
data "test_process" "p" {}
output "build" { value = one([for entry in jsondecode(data.test_process.p.report).Env : entry if startswith(entry, "BUILD=")]) }
`

func (l lab) script(path, text string) string {
	l.Helper()
	l.Write(path, "#!/bin/sh\n"+text)
	l.Check(os.Chmod(path, 0o755))
	return path
}

// program puts a build of the test provider that can be told from others into a directory.
func (l lab) program(dir, build string) string {
	l.script(dir+"/terraform-provider-test", "BUILD="+build+" exec "+programs.TestProvider(6))
	return dir
}

// publish adds a version of the test provider to a mirror in the home directory, and returns the mirror's block.
func (l lab) publish(host, version string) string {
	l.program(filepath.Join(l.Home, "mirror", host, rig.TestSource, version, "linux_"+runtime.GOARCH), version)
	return fmt.Sprintf("filesystem_mirror { path = %q }\n", l.Home+"/mirror")
}

func installation(blocks ...string) string {
	return "provider_installation {\n" + strings.Join(blocks, "") + "}\n"
}

func requiring(version string) string {
	return fmt.Sprintf("terraform {\n required_providers {\n test = { source = \"registry.terraform.io/tfpool/test\" %s }\n}\n}\n", version)
}

// published is an initialised workspace that has locked one version from the mirror in the home directory.
func (l lab) published(cli tools.Tool, version string) rig.Workspace {
	l.Write(l.Root+"/cli.tfrc", installation(l.publish("registry.terraform.io", version)))
	w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": whichBuild, "versions.tf": requiring(fmt.Sprintf(", version = %q", version))})
	w.Must("init")
	return w
}

// wrapped returns the workspace with a script named terraform in place of its CLI, which the script has as $cli.
func (l lab) wrapped(w rig.Workspace, text string) rig.Workspace {
	w.CLI = l.script(l.NewDir("bin")+"/terraform", "cli="+w.CLI+"\n"+text)
	return w
}

func buildIn(w rig.Workspace) string {
	w.Helper()
	w.Must("apply", "-auto-approve")
	return strings.TrimPrefix(w.Output("build"), "BUILD=")
}

func TestAPrereleaseWhosePinIsDroppedIsRefused(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		w := l.published(cli, "7.0.0-beta1")
		shimmed := w.Shimmed(l.OnDemand())
		shimmed.Must("plan")
		w.Put(rig.Files{"versions.tf": requiring("")})
		for _, w := range []rig.Workspace{w, shimmed.With("TFPOOL_STRICT=0")} {
			w.Go("apply", "-auto-approve").Fail("Inconsistent dependency lock file")
		}
		program, _ := filepath.Glob(l.Home + "/mirror/*/*/*/*/*/*")
		w.Through(l.Serve("--provider=tfpool/test=" + program[0])).Go("plan").Fail("must name a prerelease exactly")
	})
}

func TestOverridesCountOnlyWhereTheCLIObeysThem(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		w, mirror := l.published(cli, "1.0.0"), l.publish("registry.terraform.io", "1.0.0")
		overrides := fmt.Sprintf("dev_overrides { \"registry.terraform.io/tfpool/test\" = %q }\n", l.program(l.NewDir("dev"), "mine"))
		shimmed := w.Shimmed(l.OnDemand()).With("TFPOOL_STRICT=0")
		for config, want := range map[string]string{
			installation(overrides, mirror):                "mine",
			installation(mirror, overrides):                "1.0.0",
			installation(mirror) + installation(overrides): "1.0.0",
		} {
			l.Write(l.Root+"/cli.tfrc", config)
			same(l.t, "plain and pooled under "+config, []string{buildIn(w), buildIn(shimmed)}, []string{want, want})
		}
	})
}

func TestAScriptNamedTerraformMayStartOpenTofu(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.wrapped(l.published(tools.OpenTofu, "1.0.0"), `exec "$cli" "$@"`).With("TF_CLI_CONFIG_FILE=")
	ways := []rig.Workspace{w, w.Shimmed(d), w.Shimmed(d).With("TFPOOL_TRUST_WRAPPER=1", "TFPOOL_STRICT=0")}
	same(t, "build", buildIn(ways[2]), "1.0.0")
	same(t, "runs served behind a trusted wrapper", d.Status().Schemas.Trimmed, 1)

	w.Put(rig.Files{"versions.tofu": requiring(`, version = "2.0.0"`)})
	for _, w := range ways {
		w.Go("plan").Fail("Inconsistent dependency lock file")
	}
	w.Put(rig.Files{"versions.tofu": ""})
	l.Write(l.Home+"/.tofurc", installation(fmt.Sprintf("dev_overrides { \"registry.terraform.io/tfpool/test\" = %q }\n", l.program(l.NewDir("dev"), "mine"))))
	for _, w := range ways {
		same(t, "build", buildIn(w), "mine")
	}
}

func TestOneNameFromTwoRegistriesKeepsBothVersionsBehindAWrapper(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		w, d := l.published(cli, "1.0.0"), l.OnDemand()
		l.publish("registry.opentofu.org", "2.0.0")
		w.Put(rig.Files{
			"other.tf":      "module \"m\" { source = \"./m\" }\noutput \"other\" { value = module.m.build }",
			"m/main.tf":     whichBuild,
			"m/versions.tf": strings.Replace(requiring(`, version = "2.0.0"`), "terraform.io", "opentofu.org", 1),
		})
		w.Must("init")
		w = l.wrapped(w, `"$cli" "$@"; exit $?`)
		for _, w := range []rig.Workspace{w, w.Shimmed(d), w.Shimmed(d).With("TFPOOL_TRUST_WRAPPER=1")} {
			same(l.t, "builds", []string{buildIn(w), w.Output("other")}, []string{"1.0.0", "BUILD=2.0.0"})
		}
		same(l.t, "schemas served", d.Status().Schemas.Trimmed, 2)
	})
}

func TestAWrapperThatRunsInitUpgrades(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		w, d := l.wrapped(l.published(cli, "1.0.0"), `"$cli" init -upgrade && exec "$cli" "$@"`), l.OnDemand()
		w.Put(rig.Files{"versions.tf": requiring("")})
		l.publish("registry.terraform.io", "1.1.0")
		same(l.t, "build", buildIn(w.Shimmed(d)), "1.1.0")
		contains(l.t, l.Read(w.Path(".terraform.lock.hcl")), `"1.1.0"`)
		contains(l.t, d.Command("status").Succeed().Stdout, "left to the CLI", "trust-wrapper")
	})
}

func TestAVersionManagersLauncherIsServed(t *testing.T) {
	l := newLab(t)
	w, d, root := l.installed(tools.Terraform, reporting("", "")), l.OnDemand(), l.NewDir("tfenv")
	l.Write(root+"/lib/tfenv-exec.sh", "")
	w.CLI = l.script(root+"/bin/terraform", "exec "+w.CLI+` "$@"`)
	same(t, "pooled", isPooled(w.Shimmed(d)), true)
}
