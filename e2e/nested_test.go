package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// nesting returns an apply, through "tfpool run", whose provisioner waits at a gate and then runs a command in a new workspace.
func nesting(l lab, cli tools.Tool, d *rig.Daemon, g gate, command, innerConfig string) (outer *rig.Job, inner rig.Workspace) {
	l.Helper()
	inner = l.NewWorkspace(l.Tool(cli), rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": innerConfig})
	w := l.installed(cli, thing("test_thing", "a", g.script()+fmt.Sprintf(`
  provisioner "local-exec" {
    command     = %q
    working_dir = %q
  }`, command, inner.Dir))).Shimmed(d).With(l.portableOnce(), "PATH="+filepath.Dir(inner.CLI)+":/usr/bin:/bin")
	w.CLI = programs.Tfpool()
	return w.Go("run", "--", cli.Program, "apply", "-auto-approve"), inner
}

func TestReplacingOrStoppingTheDaemonChangesNothingForAProvisioner(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		d, creating, reading := l.OnDemand(), l.newGate(), l.newGate()
		outer, inner := nesting(l, cli, d, creating, fmt.Sprintf("%s init && %[1]s plan", cli.Program), reporting("", reading.script()))
		creating.await(1)
		first := d.Pid()
		l.installed(cli, reporting("", "")).Shimmed(d).With(l.portableOnce(), "TFPOOL_LOG_LEVEL=warn").Must("plan")
		differ(l.t, "daemon", d.Pid(), first)
		creating.open()
		reading.await(1)
		d.Stop("--force")
		reading.open()
		outer.Succeed()
		contains(l.t, l.Read(inner.Path(".terraform.lock.hcl")), `"6.0.0"`)
		l.Await("the links are gone", func() bool {
			left, _ := filepath.Glob(l.Temp + "/tfpool-bin-*")
			return len(left) == 0
		})
	})
}

func TestAProvisionerThatRunsInitByItsPathInstallsItsProviders(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	gate.open()
	outer, inner := nesting(l, tools.Terraform, l.OnDemand(), gate, l.Tool(tools.Terraform)+" init", "\n")
	outer.Succeed()
	contains(t, l.Read(inner.Path(".terraform.lock.hcl")), `"6.0.0"`)
}
