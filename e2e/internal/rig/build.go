package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// TestSource is the test provider's address. Version N.0.0 of it speaks protocol N.
const TestSource = "tfpool/test"

// Programs are tfpool and the test provider, built from this checkout.
type Programs struct {
	Dir string
}

// Build compiles the programs into dir.
func Build(dir string, race bool) (Programs, error) {
	p := Programs{Dir: dir}
	provider := filepath.Join(dir, "testprovider")
	for _, args := range [][]string{
		{"build", fmt.Sprintf("-race=%t", race), "-o", p.Tfpool(), "github.com/tfpool/tfpool/cmd/tfpool"},
		{"build", "-o", provider, "github.com/tfpool/tfpool/e2e/testprovider"},
	} {
		if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return p, fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		for _, protocol := range []int{5, 6} {
			path := p.testProviderAt(host, protocol)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return p, err
			}
			if err := os.Link(provider, path); err != nil {
				return p, err
			}
		}
	}
	return p, nil
}

// Tfpool returns the path of the tfpool command.
func (p Programs) Tfpool() string { return filepath.Join(p.Dir, "tfpool") }

// TestProvider returns the path of the test provider for a protocol.
func (p Programs) TestProvider(protocol int) string {
	return p.testProviderAt("registry.terraform.io", protocol)
}

func (p Programs) mirror() string { return filepath.Join(p.Dir, "mirror") }

func (p Programs) testProviderAt(host string, protocol int) string {
	version := fmt.Sprintf("%d.0.0", protocol)
	return filepath.Join(p.mirror(), host, TestSource, version, "linux_"+runtime.GOARCH, "terraform-provider-test_v"+version)
}
