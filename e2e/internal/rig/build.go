package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// TestSource is the test provider's address. Version N.0.0 of it speaks protocol N.
const TestSource = "tfpool/test"

// Programs are tfpool and the test provider, built from this checkout.
type Programs struct {
	Dir string
	// Race chooses the tfpool that has the race detector.
	Race bool
}

// Build compiles the programs into dir. With race, it also makes the tfpool that Programs.Race chooses.
func Build(dir string, race bool) (Programs, error) {
	p := Programs{Dir: dir}
	provider := filepath.Join(dir, "testprovider")
	var builds errgroup.Group
	builds.Go(func() error { return GoBuild(p.Tfpool(), "cmd/tfpool", false) })
	builds.Go(func() error { return GoBuild(provider, "e2e/testprovider", false) })
	if race {
		builds.Go(func() error { return GoBuild(Programs{Dir: dir, Race: true}.Tfpool(), "cmd/tfpool", true) })
	}
	if err := builds.Wait(); err != nil {
		return p, err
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

// GoBuild compiles one of this module's commands: as a release is, or with the race detector.
func GoBuild(output, dir string, race bool) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", output, "github.com/tfpool/tfpool/"+dir)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if race {
		build.Args, build.Env = slices.Insert(build.Args, 2, "-race"), append(build.Env, "CGO_ENABLED=1")
	}
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, text)
	}
	return nil
}

// Tfpool returns the path of the tfpool command.
func (p Programs) Tfpool() string {
	if p.Race {
		return filepath.Join(p.Dir, "race", "tfpool")
	}
	return filepath.Join(p.Dir, "tfpool")
}

// TestProvider returns the path of the test provider for a protocol.
func (p Programs) TestProvider(protocol int) string {
	return p.testProviderAt("registry.terraform.io", protocol)
}

// Mirror returns the file system mirror that holds the test provider.
func (p Programs) Mirror() string { return filepath.Join(p.Dir, "mirror") }

func (p Programs) testProviderAt(host string, protocol int) string {
	version := fmt.Sprintf("%d.0.0", protocol)
	return filepath.Join(p.Mirror(), host, TestSource, version, "linux_"+runtime.GOARCH, "terraform-provider-test_v"+version)
}

// firstRelease is the commit of the oldest tfpool that users may still be running.
const firstRelease = "df3ec3f"

// FirstRelease returns where BuildFirstRelease puts its program.
func (p Programs) FirstRelease() string { return filepath.Join(p.Dir, "first-release") }

// BuildFirstRelease does nothing in a checkout that lacks the history.
func (p Programs) BuildFirstRelease() error {
	const script = `cd "$(dirname "$(go env GOMOD)")"; git cat-file -e "$0" 2>/dev/null || exit 0
mkdir -p "$1.src"; git archive "$0" | tar -x -C "$1.src"; cd "$1.src"; CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o "$1" ./cmd/tfpool`
	if output, err := exec.Command("sh", "-ec", script, firstRelease, p.FirstRelease()).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w: %s", firstRelease, err, output)
	}
	return nil
}
