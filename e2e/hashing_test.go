package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func TestCommandsThatOnlyHashGiveThePlainResultsAndKeepTheLockFilesCheck(t *testing.T) {
	t.Parallel()
	commands := []string{
		"output -json", "providers", "state list", "workspace list", "workspace new b", "workspace select default", "workspace delete b",
		"taint test_thing.a", "untaint test_thing.a", "state mv test_thing.a test_thing.b", "state rm test_thing.b", "force-unlock -force 1",
	}
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d, config := l.OnDemand(), thing("test_thing", "a", "")+`output "a" { value = test_thing.a.name }`
			plain, shimmed := l.installed(cli, config), l.installed(cli, config).Shimmed(d)
			plain.Must("apply", "-auto-approve")
			shimmed.Put(rig.Files{"terraform.tfstate": l.Read(plain.Path("terraform.tfstate"))})
			compare := func(command string) int {
				want, got := plain.Go(strings.Fields(command)...).Wait(), shimmed.Go(strings.Fields(command)...).Wait()
				same(t, command, []string{fmt.Sprint(got.Code), got.Stdout}, []string{fmt.Sprint(want.Code), want.Stdout})
				return got.Code
			}
			for _, command := range commands {
				compare(command)
			}
			same(t, "a daemon was started", d.Answers(), false)

			// A launcher in place of the CLI shows what the shim hands on.
			launcher := shimmed
			launcher.CLI = programs.Tfpool()
			entries := func() string {
				return launcher.Must("run", "--trust-wrapper", "--", l.script(l.Home+"/terraform", `echo "$TF_REATTACH_PROVIDERS"`), "output").Stdout
			}
			contains(t, entries(), "tfpool/test")
			for _, w := range []rig.Workspace{plain, shimmed} {
				l.Write(ownCopy(w), "#!/bin/sh\n")
			}
			same(t, "the entries for a changed package", entries(), "\n")
			same(t, "the exit code with a changed package", compare("state list"), 1)
		})
	}
}
