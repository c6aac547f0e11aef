package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const releaseName = "tfpool_v0.0.1_linux_" + runtime.GOARCH

// build runs a script with the developer's own variables, and so their Go caches.
func (l lab) build(dir, script string, args ...string) {
	l.Helper()
	cmd := exec.Command("bash", append([]string{"-euc", script, "bash"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// release builds the release of a checkout for this machine.
func (l lab) release(checkout, dist string) string {
	l.Helper()
	l.build(checkout, `DIST=$1 ARCHES=$2 VERSION=v0.0.1 deploy/release.sh`, dist, runtime.GOARCH)
	return dist
}

// thisRelease returns the directory with this checkout's release.
func (l lab) thisRelease() string {
	l.Helper()
	return fixture("release", func(dist string) { l.release("..", dist) })
}

// repository copies the working tree into a new repository with a tag.
func (l lab) repository() string {
	l.Helper()
	dir := l.NewDir("repository")
	l.build("..", `tar -c go.mod go.sum LICENSE cmd deploy internal pool proxy tfprotov5 tfprotov6 | tar -x -m -C "$1"; cd "$1"
git init -q; git add .; git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test; git tag v0.0.1`, dir)
	return dir
}

// doesItsMainJob installs a program as a user would, and plans twice on one backend.
func (l lab) doesItsMainJob(program string) {
	l.Helper()
	same(l.t, "version", l.Start(exec.Command(program, "version")).Succeed().Stdout, "tfpool version v0.0.1\n")
	bin, d := l.NewDir("bin"), l.OnDemand()
	l.Start(exec.Command(program, "install", bin)).Succeed()
	w := l.installed(tools.OpenTofu, reporting("", ""))
	w = w.With("TFPOOL_DIR="+d.Dir, l.portable(), "PATH="+bin+":"+filepath.Dir(w.CLI))
	w.CLI = bin + "/tofu"
	first := observe(w).Pid
	same(l.t, "backend", observe(w).Pid, first)
	same(l.t, "the daemon's version", d.Status().Version, "v0.0.1")
}

func TestTheReleaseIsStaticReproducibleAndWorks(t *testing.T) {
	l := newLab(t)
	dist := l.release(l.repository(), l.NewDir("dist"))
	same(t, "checksums from another checkout", l.Read(dist+"/SHA256SUMS"), l.Read(l.thisRelease()+"/SHA256SUMS"))
	l.build(dist, `sha256sum -c SHA256SUMS; tar -xf "$1.tar.gz"`, releaseName)
	program, err := elf.Open(dist + "/tfpool")
	l.Check(err)
	same(t, "it needs a loader", program.Section(".interp") != nil, false)
	l.Check(program.Close())
	l.doesItsMainJob(dist + "/tfpool")
}

func TestGoInstallWorks(t *testing.T) {
	l := newLab(t)
	// A module cache of its own keeps the made-up version out of the developer's.
	l.build(l.Home, `export GOPROXY=file://$(go env GOMODCACHE)/cache/download GOMODCACHE=$PWD/modules GOPRIVATE=github.com/tfpool GOSUMDB=off GOBIN=$PWD
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$1.insteadOf GIT_CONFIG_VALUE_0=https://github.com/tfpool/tfpool GIT_ALLOW_PROTOCOL=file
CGO_ENABLED=0 go install -modcacherw -trimpath github.com/tfpool/tfpool/cmd/tfpool@v0.0.1`, l.repository())
	l.doesItsMainJob(l.Home + "/tfpool")
}

func TestInstallReplacesOnlyTfpool(t *testing.T) {
	l := newLab(t)
	bin := filepath.Join(l.Home, "new", "bin")
	l.Tfpool("install", bin).Succeed()
	running := l.Start(exec.Command(bin+"/tfpool", "serve", "--dir", l.NewDir("d")))
	l.Await("it runs", func() bool { return strings.Contains(running.Output(), "ready") })
	l.Start(exec.Command(bin+"/tfpool", "install", "--as=terraform1.5.7", bin)).Succeed()
	entries, err := os.ReadDir(bin)
	l.Check(err)
	same(t, "files", fmt.Sprint(entries), "[L terraform L terraform1.5.7 - tfpool L tofu]")

	l.Write(l.Home+"/tofu", "the real one")
	l.Tfpool("install", l.Home).Fail("is not tfpool", "a directory of its own")
	same(t, "the real one", l.Read(l.Home+"/tofu"), "the real one")
	l.Tfpool("install", "--as=../terraform", bin).Fail("not the name of a CLI")
	l.Tfpool("install", l.Home+"/tofu/bin").Fail("not a directory", "can write")
}

func TestTheEmbeddingExampleRuns(t *testing.T) {
	l := newLab(t, tools.Random)
	l.Check(rig.GoBuild(l.Home+"/embed", "examples/embed", false))
	w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.Random) + `resource "random_pet" "p" {}`})
	output := l.Start(exec.Command(l.Home+"/embed", w.CLI, w.Dir, w.Dir)).Succeed().Stdout
	contains(t, output, "1 to add", "warm: hashicorp/random", "found a warm backend: 1")
	contains(t, l.Read(w.Path(".terraform.lock.hcl")), "h1:")
}
