package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/e2e/internal/report"
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

var programs rig.Programs

var raced = flag.String("raced", "", "a regular expression for the tests whose tfpool has the race detector")

func TestMain(m *testing.M) {
	// Each test runs several real programs, so more at once would exhaust the memory of a machine with many cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	os.Exit(rig.Isolate(func(dir string) error {
		var steps errgroup.Group
		steps.Go(func() error { _, err := rig.Build(dir, *raced != ""); return err })
		steps.Go(rig.Programs{Dir: dir}.BuildFirstRelease)
		steps.Go(func() error { return tools.Install(tools.ForTests) })
		return steps.Wait()
	}, func(dir string) int {
		programs = rig.Programs{Dir: dir}
		return m.Run()
	}))
}

// portableTest gives the test provider a profile like the AWS provider's.
const portableTest = `
provider "tfpool/test" {
  portable       = true
  identity-files = ["~/.test/credentials"]
  helper-signs   = ["credential_process"]
}
`

// lab adds shorthands for the test provider.
type lab struct {
	*rig.Lab
	t *testing.T
}

func newLab(t *testing.T, providers ...tools.Tool) lab {
	t.Helper()
	t.Parallel()
	// The plain CLI spends much of a small run on making certificates for its providers, and both spend much on collecting garbage.
	l := lab{rig.NewLab(t, programs, providers...).With("TF_DISABLE_PLUGIN_TLS=1", "GOGC=400"), t}
	l.Race = *raced != "" && regexp.MustCompile(*raced).MatchString(t.Name())
	for _, provider := range providers {
		l.rememberHash(provider)
	}
	return l
}

// withUsualMemory is for a test that depends on how much memory the programs take.
func (l lab) withUsualMemory() lab { return l.with("GOGC=") }

// newLoadLab leaves out the race detector, which would double the time of a long load.
func newLoadLab(t *testing.T) lab {
	t.Helper()
	l := newLab(t)
	l.Race = false
	return l
}

func testProviderFlag(protocol int) string {
	return "--provider=" + rig.TestSource + "=" + programs.TestProvider(protocol)
}

// settings returns the flag for a settings file with the given text.
func (l lab) settings(text string) string {
	path := filepath.Join(l.NewDir("settings"), "tfpool.hcl")
	l.Write(path, text)
	return "--config=" + path
}

// servePortable serves the test provider with a portable profile.
func (l lab) servePortable(flags ...string) *rig.Daemon {
	l.Helper()
	return l.Serve(append(flags, testProviderFlag(6), l.settings(portableTest))...)
}

// workspace has the test provider installed, and runs Terraform through the shim.
func (l lab) workspace(d *rig.Daemon, config string) rig.Workspace {
	l.Helper()
	return l.installed(tools.Terraform, config).Shimmed(d)
}

// oneKeyWorkspace is workspace with Terraform 1.5.7. Later ones have a second key for the apply walk.
func (l lab) oneKeyWorkspace(d *rig.Daemon, config string) rig.Workspace {
	l.Helper()
	return l.installed(tools.Terraform157, config).Shimmed(d)
}

// reattached has no shim, and reaches a daemon by TF_REATTACH_PROVIDERS alone. The provider is not
// installed there, so a run that missed the daemon would fail.
func (l lab) reattached(d *rig.Daemon, config string) rig.Workspace {
	l.Helper()
	return l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": config}).Through(d)
}

// reporting is a configuration whose output describes the process that served it.
func reporting(providerArguments, dataArguments string) string {
	return fmt.Sprintf(`
provider "test" {
  %s
}
data "test_process" "p" {
  %s
}
output "report" { value = data.test_process.p.report }
`, providerArguments, dataArguments)
}

func reportOf(w rig.Workspace, output string) (process report.Process) {
	w.Helper()
	w.Check(json.Unmarshal([]byte(w.Output(output)), &process))
	return process
}

// observe runs a command that only reads, as upjet does, and returns its report.
func observe(w rig.Workspace) report.Process {
	w.Helper()
	w.Must("apply", "-refresh-only", "-auto-approve")
	return reportOf(w, "report")
}

// apply runs a command that may write, and returns its report.
func apply(w rig.Workspace) report.Process {
	w.Helper()
	w.Must("apply", "-auto-approve")
	return reportOf(w, "report")
}

// atOnce runs one command in all workspaces at the same time. Each must succeed.
func atOnce(workspaces []rig.Workspace, args ...string) {
	var jobs []*rig.Job
	for _, w := range workspaces {
		jobs = append(jobs, w.Go(args...))
	}
	for _, job := range jobs {
		job.Succeed()
	}
}

// endedBackends counts by reason. It leaves out the second backend that a key gets when its start is slow,
// since that depends on how busy the machine is.
func endedBackends(d *rig.Daemon) map[string]int {
	ended := d.Status().Pool.Ended
	delete(ended, "surplus")
	return ended
}

// gate holds calls of the test provider until the test opens it.
type gate struct {
	lab
	dir string
}

const gateParties = 64

func (l lab) newGate() gate { return gate{l, l.NewDir("gate")} }

func (g gate) step() string   { return fmt.Sprintf("meet %d %s", gateParties, g.dir) }
func (g gate) script() string { return fmt.Sprintf("script = %q", g.step()) }

// await returns the pids of the first count calls to arrive.
func (g gate) await(count int) (pids []int) {
	g.Helper()
	g.Await("calls reach the gate", func() bool { pids = g.arrivals(); return len(pids) >= count })
	return pids
}

func (g gate) arrivals() (pids []int) {
	entries, err := os.ReadDir(g.dir)
	g.Check(err)
	for _, entry := range entries {
		first, _, _ := strings.Cut(entry.Name(), "-")
		if pid, err := strconv.Atoi(first); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (g gate) open() {
	for i := range gateParties {
		g.Write(filepath.Join(g.dir, fmt.Sprint("open", i)), "")
	}
}

func same[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func differ[V comparable](t *testing.T, what string, one, other V) {
	t.Helper()
	if one == other {
		t.Errorf("%s: both are %v", what, one)
	}
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// installed is a workspace that has the test provider, and runs the plain CLI.
func (l lab) installed(cli tools.Tool, config string) rig.Workspace {
	l.Helper()
	w := l.NewWorkspace(l.Tool(cli), rig.Files{"versions.tf": rig.RequireTest(6)})
	if strings.Contains(config, "module \"") || strings.Contains(config, "backend \"") || strings.Contains(config, "terraform {") {
		w.Put(rig.Files{"main.tf": config})
		w.Must("init")
		return w
	}
	// For any other configuration init leaves the same, so each CLI runs it once.
	template := fixture("template-"+cli.String(), func(dir string) {
		first := w
		first.Dir = dir
		first.Put(rig.Files{"versions.tf": rig.RequireTest(6)})
		first.Must("init")
		l.Check(os.Remove(first.Path("versions.tf")))
	})
	l.Check(os.CopyFS(w.Dir, os.DirFS(template)))
	w.Put(rig.Files{"main.tf": config})
	return w
}

// portable returns the variable that gives a self-started daemon the portable profile.
func (l lab) portable() string {
	return strings.Replace(l.settings(portableTest), "--config", "TFPOOL_CONFIG", 1)
}

// packageOf returns the directory in which a workspace expects the test provider.
func packageOf(w rig.Workspace) string {
	dirs, _ := filepath.Glob(w.Path(".terraform/providers/*/tfpool/test/*/*"))
	return dirs[0]
}

// ownCopy replaces a workspace's link to the mirror by a copy, as a download gives, and returns the program.
func ownCopy(w rig.Workspace) string {
	w.Helper()
	dir := packageOf(w)
	mirror, err := filepath.EvalSymlinks(dir)
	w.Check(err)
	w.Check(os.Remove(dir))
	w.Start(exec.Command("cp", "-r", mirror, dir)).Succeed()
	return filepath.Join(dir, "terraform-provider-test_v6.0.0")
}
