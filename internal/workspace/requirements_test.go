package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
)

func TestConstraintsAreThoseThatTheCLIWouldLoad(t *testing.T) {
	const (
		older    = "terraform {\n required_providers {\n aws = { source = \"hashicorp/aws\", version = \"< 5\", configuration_aliases = [aws.x] }\n}\n}"
		newer    = "terraform {\n required_providers { aws = \"~> 6.40\" }\n}"
		manifest = `{"Modules": [{"Key": "m.n", "Dir": "n"}, {"Key": "m", "Dir": "m"}]}`
	)
	for name, test := range map[string]struct {
		files           map[string]string
		terraform, tofu bool
	}{
		"met":              {map[string]string{"a.tf": "\ufeff" + newer}, true, true},
		"unmet":            {map[string]string{"a.tf": older}, false, false},
		"a provider block": {map[string]string{"a.tf.json": `{"provider": {"aws": {"version": "4.0.0"}}}`}, false, false},
		"overridden":       {map[string]string{"z.tf": older, "a_override.tf": newer}, true, true},
		"a twin":           {map[string]string{"a.tf": older, "a.tofu": newer}, false, true},
		"an editor's file": {map[string]string{".#a.tf": older}, true, true},
		"a nested module": {map[string]string{
			"a.tf": `module "m" {}`, "m/a.tf": `module "n" {}`, "n/a.tf": older, ".terraform/modules/modules.json": manifest,
		}, false, false},
		"a module no longer called": {map[string]string{"m/a.tf": older, ".terraform/modules/modules.json": manifest}, true, true},
	} {
		dir := t.TempDir()
		for name, contents := range test.files {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(contents), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		for flavour, want := range map[cli.Flavour]bool{cli.Terraform: test.terraform, cli.OpenTofu: test.tofu} {
			read, err := ReadRequirements(Dir{Caller: &caller.Caller{Dir: dir}}, flavour, false)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if err := read.Check(fullAddress("hashicorp/aws", "aws", flavour), "6.46.0"); (err == nil) != want {
				t.Errorf("%s, flavour %d: %v", name, flavour, err)
			}
		}
	}
}
