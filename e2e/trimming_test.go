package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/proxy"
)

// The CLI fails if it lacks a type, so a run that succeeds on a trimmed schema found them all.
func TestTypesOnlyInTheStateSurviveTrimming(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]struct {
		backend    string
		env, flags []string
		workspace  string
	}{
		"named by -state":      {flags: []string{"-state", "other.json"}},
		"named in TF_CLI_ARGS": {env: []string{"TF_CLI_ARGS_plan=-state='a b.json'", "TF_CLI_ARGS_apply=-state='a b.json'"}},
		"in a workspace":       {workspace: "staging"},
		"in a local backend":   {backend: `backend "local" { path = "states/main.json" }`, env: []string{"TF_DATA_DIR=data dir"}},
		"in a workspace_dir":   {backend: `backend "local" { workspace_dir = "spaces" }`, workspace: "staging"},
	} {
		for _, cli := range sample(clis, len(name)%len(clis)) {
			t.Run(fmt.Sprint(name, " ", cli), func(t *testing.T) {
				l := newLab(t)
				d := l.servePortable()
				w := l.NewWorkspace(l.Tool(cli), rig.Files{
					"versions.tf": rig.RequireTest(6) + "terraform {\n" + place.backend + "\n}",
					"main.tf":     thing("test_old_thing", "a", "") + `data "test_process" "p" {}`,
				}).Shimmed(d).With(place.env...)
				w.Must("init")
				if place.workspace != "" {
					w.Must("workspace", "new", place.workspace)
				}
				w.Must(append([]string{"apply", "-auto-approve"}, place.flags...)...)
				w.Put(rig.Files{"main.tf": ""})
				contains(t, w.Must(append([]string{"plan"}, place.flags...)...).Text(), "1 to destroy")
				same(t, "reasons for a whole schema", len(d.Status().Schemas.Reasons), 0)
			})
		}
	}
}

func TestTypesInModulesAndSavedPlansSurviveTrimming(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": `module "m" { source = "./modules/üñí code" }`}).Shimmed(d)
	l.Write(l.Home+"/module/main.tf.json", `{"resource": {"test\u005fold_thing": {"a": {"name": "a"}}}}`)
	l.Write(l.Home+"/module/versions.tf", "\ufeff"+rig.RequireTest(6)+"data \"test_process\" \"p\" {}\r\n")
	l.Check(os.Mkdir(w.Path("modules"), 0o755))
	l.Check(os.Symlink(l.Home+"/module", w.Path("modules/üñí code")))
	w.Must("init")
	w.Must("plan", "-out=saved")

	w.Put(rig.Files{"main.tf": ""})
	l.Check(os.RemoveAll(l.Home + "/module"))
	contains(t, w.Must("show", "saved").Text(), "test_old_thing")
	contains(t, w.Must("apply", "saved").Text(), "1 added")
	same(t, "whole schemas", d.Status().Schemas.Whole, 0)
}

// The key provider's name shows in the encrypted file, and is a word that a plain state has too.
func TestEncryptedStateGetsTheWholeSchema(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.NewWorkspace(l.Tool(tools.OpenTofu), rig.Files{"main.tf": thing("test_old_thing", "a", ""), "versions.tf": rig.RequireTest(6) + `
terraform {
  encryption {
    key_provider "pbkdf2" "resources" {
      passphrase = "a dummy passphrase"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.resources }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}`}).Shimmed(d)
	w.Must("init")
	w.Must("apply", "-auto-approve")
	w.Put(rig.Files{"main.tf": ""})
	w.Must("plan", "-out=saved")
	contains(t, w.Must("apply", "saved").Text(), "1 destroyed")
	contains(t, d.Command("status").Succeed().Stdout, "terraform.tfstate is encrypted", "saved is encrypted")
}

func TestNoEverydayCommandLineCostsTheTrimming(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d := l.servePortable()
			module := l.packedModule(rig.RequireTest(6) + thing("test_thing", "a", ""))
			w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": module + "/*\nresource \"test_absent\" \"a\" {}\n*/\n"}).Shimmed(d)
			// Bash becomes its last command, which so has a start time from before init.
			bash := w
			bash.CLI = "bash"
			bash.Must("-c", `sleep 0.1; "$0" init && exec "$0" plan -parallelism 1`, w.CLI)
			same(t, "reasons for a whole schema", d.Status().Schemas.Reasons, []proxy.WholeSchema{})
		})
	}
}

func TestAnImportIsTrimmedOnlyIfItsProviderImportsOneType(t *testing.T) {
	l := newLab(t, tools.AWS4)
	d, moto := l.OnDemand(), l.StartMoto()
	w := l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": rig.Require(tools.AWS4) + moto.Provider("us-west-1", rig.DummyKeys) + rig.VPC}).Shimmed(d)
	w.Must("init")
	w.Must("apply", "-auto-approve")
	w.Must("state", "rm", "aws_vpc.main")
	w.Must("import", "aws_vpc.main", moto.VPCs(l.Lab, "us-west-1")[0])
	w.Must("plan", "-detailed-exitcode")
	same(t, "whole schemas", d.Settle().Schemas.Whole, 0)

	l.installed(tools.Terraform157, thing("test_thing", "a", "")).Shimmed(d).Go("import", "test_thing.a", "a").Wait()
	contains(t, fmt.Sprint(d.Settle().Schemas.Reasons), "an import may bring in types")
}
