package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
)

func prospectOf(t *testing.T, files map[string]string, args ...string) *Prospect {
	t.Helper()
	dir := t.TempDir()
	files[LockFileName] = `provider "registry.terraform.io/acme/store" { version = "1.0.0" }`
	files["versions.tf"] = "terraform {\n required_providers {\n store = { source = \"acme/store\" }\n }\n}"
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	p, err := inspect(&caller.Caller{Dir: dir, Env: environ.New([]string{"HOME=" + dir})}, cli.Program{Flavour: cli.Terraform}, cli.ParseCommand(args, nil))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestConfigurationsAreNeverUndercounted(t *testing.T) {
	const plain, aliased = "provider \"store\" {}\n", "provider \"store\" {\n alias = \"a\"\n}\n"
	const child = "terraform {\n required_providers {\n other = { source = \"acme/store\" }\n }\n}\nprovider \"other\" {}"
	for name, c := range map[string]struct {
		files   map[string]string
		command string
		want    int
	}{
		"no block":                {map[string]string{}, "apply", 1},
		"a default":               {map[string]string{"a.tf": plain}, "apply", 1},
		"an alias alone":          {map[string]string{"a.tf": aliased}, "apply", 2},
		"JSON":                    {map[string]string{"a.tf.json": `{"provider": {"store": [{}, {"alias": "a"}, {"alias": "b"}]}}`}, "apply", 3},
		"for_each":                {map[string]string{"a.tf": "provider \"store\" {\n alias = \"a\"\n for_each = var.x\n}"}, "apply", 0},
		"an alias in a test file": {map[string]string{"tests/a.tftest.hcl": aliased}, "test", 0},
		"a test with none":        {map[string]string{"a.tftest.hcl": plain}, "test", 1},
		"a module that is called twice": {map[string]string{
			"a.tf": plain + "module \"x\" {}\nmodule \"y\" {}", "child/a.tf": child,
			".terraform/modules/modules.json": `{"Modules": [{"Key": "x", "Dir": "child"}, {"Key": "y", "Dir": "child"}]}`,
		}, "apply", 3},
	} {
		if got := prospectOf(t, c.files, c.command).Providers[0].Configurations; got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestTheProviderOfAStateStoreIsKnown(t *testing.T) {
	for source, want := range map[string]bool{"registry.terraform.io/acme/store": true, "registry.terraform.io/acme/other": false} {
		record := `{"version": 3, "state_store": {"type": "store_fs", "provider": {"version": "1.0.0", "source": "` + source + `"}}}`
		if got := prospectOf(t, map[string]string{".terraform/terraform.tfstate": record}, "plan").Providers[0].StoresState; got != want {
			t.Errorf("%s: %t", source, got)
		}
	}
}
