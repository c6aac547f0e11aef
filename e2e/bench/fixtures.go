package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// fixtures are slow to make, so the first workload that needs one makes it for all.
type fixtures struct {
	programs                 rig.Programs
	dir                      string
	imageCache, providerCopy string
	lockFiles                map[string]string
}

func newFixtures(t rig.T, programs rig.Programs) *fixtures {
	dir, err := os.MkdirTemp("", "tfpool-bench")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &fixtures{programs: programs, dir: dir, lockFiles: map[string]string{}}
}

// warmedCache returns a cache as an image build leaves it: "tfpool warm" of the AWS mirror, with no credentials.
func (b *bench) warmedCache() string {
	if b.shared.imageCache == "" {
		dir := filepath.Join(b.shared.dir, "cache")
		b.Tfpool("warm", "--cache-dir", dir, tools.AWS6.Mirror()).Succeed()
		b.shared.imageCache = dir
	}
	return b.shared.imageCache
}

// pluginCache returns the variable for a plugin cache that holds AWS. Its files are copies, so
// no hash that was remembered for the mirror's holds for them.
func (b *bench) pluginCache() string {
	if b.shared.providerCopy == "" {
		dir := filepath.Join(b.shared.dir, "plugins")
		b.Start(exec.Command("cp", "-RLT", tools.AWS6.Mirror(), dir)).Succeed()
		syscall.Sync() // or the disk would be busy during the first turns
		b.shared.providerCopy = dir
	}
	return "TF_PLUGIN_CACHE_DIR=" + b.shared.providerCopy
}

// awsLockFile returns what the plain CLI writes for AWS alone.
func (b *bench) awsLockFile(cli tools.Tool) string {
	if b.shared.lockFiles[cli.String()] == "" {
		w := b.NewWorkspace(b.Tool(cli), rig.Files{"main.tf": rig.Require(tools.AWS6)})
		w.Must("init")
		b.shared.lockFiles[cli.String()] = b.Read(w.Path(lockFile))
	}
	return b.shared.lockFiles[cli.String()]
}
