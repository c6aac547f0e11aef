//go:build !race

package workspace

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/limittest"
	"github.com/tfpool/tfpool/internal/safefile"
)

func TestLargeFilesOfAWorkspaceAreReadUpToTheirLimits(t *testing.T) {
	for name, test := range map[string]struct {
		text  string
		limit int
	}{
		"main.tf":                         {`module "m" {}`, 16 << 20},
		LockFileName:                      {`provider "registry.terraform.io/a/b" { version = "1.0.0" }`, 4 << 20},
		".terraformrc":                    {`plugin_cache_dir = "x"`, 1 << 20},
		".terraform/modules/modules.json": {`{"Modules": []}`, 64 << 20},
	} {
		limittest.BothSides(t, name, test.limit, 8*uint64(test.limit), func(size int) bool {
			dir := t.TempDir()
			limittest.Padded(t, filepath.Join(dir, name), test.text, size)
			c := &caller.Caller{Dir: dir, Env: environ.New([]string{"HOME=" + dir})}
			selection, err := Select(c, c, cli.Terraform, cli.Command{Name: "plan"})
			if err == nil {
				err = selection.requirementsErr
			}
			if err != nil && !errors.Is(err, safefile.ErrTooLarge) {
				t.Errorf("%s: %v", name, err)
			}
			return err == nil
		})
	}
}
