package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/safefile"
)

// withLargePackage returns a pair whose tfpool/test 1.0.0 is large, files that require it, and the plain CLI's lock file.
func withLargePackage(l lab, cli tools.Tool, withCache bool) (_ initPair, files rig.Files, lock string) {
	p := l.newInitPair(l.Tool(cli), rig.FromRegistry, withCache)
	p.publishLarge("tfpool/test", "1.0.0")
	files = rig.Files{"main.tf": p.require("test", "1.0.0") + thing("test_thing", "a", "")}
	first := p.checkout(files).plain
	first.Must("init")
	p.registry.Downloads()
	return p, files, l.Read(first.Path(lockFile))
}

func (p initPair) status() (status control.Status) {
	p.Check(json.Unmarshal([]byte(p.tfpool("status", "--json").Wait().Stdout), &status))
	return status
}

func (p initPair) tfpool(args ...string) *rig.Job {
	w := p.shimmed
	w.CLI, w.Dir = programs.Tfpool(), p.Root
	return w.Go(args...)
}

func programIn(w rig.Workspace) string { return packageOf(w) + "/terraform-provider-test_v1.0.0" }

func TestParallelInitsOnAColdCacheDownloadOnce(t *testing.T) {
	t.Parallel()
	for _, c := range sample([]struct {
		cli       tools.Tool
		withCache bool
	}{{tools.Terraform157, true}, {tools.OpenTofu, true}, {tools.Terraform157, false}}, 0) {
		t.Run(fmt.Sprint(c.cli, ", plugin cache ", c.withCache), func(t *testing.T) {
			p, files, lock := withLargePackage(newLoadLab(t), c.cli, c.withCache)
			var workers sync.WaitGroup
			for worker := range 8 {
				workers.Go(func() {
					for job := range 4 {
						w := p.checkout(files).shimmed
						if (worker+job)%2 == 0 {
							w.Put(rig.Files{lockFile: lock})
						}
						result := w.Go("init").Wait()
						same(t, result.String(), []string{fmt.Sprint(result.Code), textOrNone(w, lockFile)}, []string{"0", lock})
					}
				})
			}
			workers.Wait()
			same(t, "downloads", p.registry.Downloads(), 1)
			same(t, "avoidable costs", len(p.status().Account.Avoidable), 0)
		})
	}
}

func TestWorkspacesAndTheStoreDoNotReachEachOtherUnnoticed(t *testing.T) {
	p, files, lock := withLargePackage(newLab(t), tools.Terraform157, false)
	first, second := p.checkout(files).shimmed, p.checkout(files).shimmed
	first.Must("init")
	second.Must("init")
	second.Must("output")
	second.Must("plan")
	p.daemon.Settle()
	same(t, "a package was hashed again", strings.Contains(causes(slices.Concat(p.status().Account.Avoidable, p.status().Account.Expected)), "hash: "), false)
	same(t, "downloads", p.registry.Downloads(), 1)
	contains(t, p.tfpool("status").Wait().Stdout, "1 packages, in 65 MiB of 10 GiB")

	// A launcher in place of the CLI shows that the hash is remembered, though a link has come and gone.
	p.Check(os.RemoveAll(first.Path(".terraform")))
	launcher := second
	launcher.CLI = programs.Tfpool()
	contains(t, launcher.Must("run", "--trust-wrapper", "--", p.script(p.Home+"/terraform", `echo "$TF_REATTACH_PROVIDERS"`), "output").Stdout, "tfpool/test")

	first.Must("init")
	first.Put(rig.Files{lockFile: "<<<<<<< a conflict"})
	first.Go("init").Fail()
	first.Put(rig.Files{lockFile: lock})
	first.With("TFPOOL_DISABLE=1").Must("plan")

	p.Check(os.RemoveAll(first.Path(".terraform")))
	first.Must("init")
	first.Put(rig.Files{lockFile: ""})
	before, err := os.Stat(programIn(second))
	p.Check(err)
	first.With("TFPOOL_PLAIN_INIT=1").Must("init")
	after, err := os.Stat(programIn(second))
	p.Check(err)
	same(t, "when the other workspace's program was written", after.ModTime(), before.ModTime())

	file, err := os.OpenFile(programIn(second), os.O_WRONLY, 0)
	p.Check(err)
	_, err = file.WriteAt([]byte("damage"), large/2)
	p.Check(err)
	p.Check(file.Close())
	second.With("TFPOOL_STRICT=0").Go("plan").Fail("does not match any of the checksums")
	third := p.checkout(files).shimmed
	third.Must("init")
	same(t, "the lock file after the damage", textOrNone(third, lockFile), lock)

	p.publish("tfpool/other", "1.0.0", strings.Repeat("#", 2<<20))
	p.checkout(rig.Files{"main.tf": p.require("other", "")}).shimmed.With("TFPOOL_MAX_STORE=66MiB").Must("init")
	same(t, "packages within the limit", p.status().Store.Packages, 1)
	third.With("TFPOOL_DISABLE=1").Must("plan")
	p.checkout(files).with("TFPOOL_MAX_STORE=1MiB").init("a package over the limit", supplied)
	contains(t, p.tfpool("status").Wait().Stdout, `config.hcl: max-store = "4GiB"`)
	p.checkout(files).with("TFPOOL_CACHE_DIR=/dev/null/cache").init("a store that cannot be written", supplied)
}

func TestAnInitThatIsKilledAtAnyMomentLeavesNothingHalfDone(t *testing.T) {
	t.Parallel()
	for _, withCache := range sample([]bool{false, true}, 1) {
		t.Run(fmt.Sprint("plugin cache ", withCache), func(t *testing.T) {
			p, files, lock := withLargePackage(newLoadLab(t), tools.Terraform157, withCache)
			fresh := func() rig.Workspace {
				w := p.checkout(files).shimmed.With("TFPOOL_CACHE_DIR=" + p.NewDir("cache"))
				if withCache {
					return w.With("TF_PLUGIN_CACHE_DIR=" + p.NewDir("plugins"))
				}
				return w
			}
			whole, moments := fresh().Must("init").Elapsed, rand.New(rand.NewPCG(1, 1))
			kills := either(3, 5)
			for i := range kills {
				w := fresh()
				job := w.Go("init")
				time.Sleep(time.Duration((float64(i) + moments.Float64()) / float64(kills) * float64(whole)))
				job.Kill()
				if left := textOrNone(w, lockFile); left != lock && left != "(no such file)" {
					t.Errorf("a lock file was left that holds:\n%s", left)
				}
				installed, _ := filepath.Glob(w.Path(".terraform/providers/*/*/*/*/linux_*"))
				for range installed {
					same(t, "the size of an installed program", len(p.Read(programIn(w))), large)
				}
				w.Must("init")
				same(t, "the lock file", textOrNone(w, lockFile), lock)
				same(t, "files in the workspace", len(leftByInit(w, true)), 4)
			}
		})
	}
}

func TestSignalsEndAnInitAsTheyEndThePlainOne(t *testing.T) {
	l := newLab(t)
	p := l.newInitPair(l.Tool(tools.Terraform157), rig.FromRegistry, false)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		p := p.checkout(rig.Files{"main.tf": p.require("test", "1.0.0")})
		var codes []int
		for _, w := range []rig.Workspace{p.plain, p.shimmed} {
			arrived, leave := make(chan struct{}), make(chan struct{})
			p.registry.Hold(func() { close(arrived); <-leave })
			job := w.Go("init")
			<-arrived
			job.Signal(signal)
			codes = append(codes, job.Wait().Code)
			close(leave)
			same(t, "the lock file", textOrNone(w, lockFile), "(no such file)")
		}
		same(t, "the exit code after "+signal.String(), codes[1], codes[0])
	}
}

func TestInitShowsItsOutputAndItsQuestionsAsTheyCome(t *testing.T) {
	l := newLab(t)
	p := l.newInitPair(l.Tool(tools.Terraform19), rig.FromRegistry, false)
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	defer stalled.Close()
	job := p.checkout(rig.Files{"main.tf": fmt.Sprintf(`module "m" { source = "%s/m.zip" }`, stalled.URL)}).shimmed.Go("init")
	l.Await("the download shows", func() bool { return strings.Contains(job.Output(), "Downloading "+stalled.URL) })
	job.Signal(syscall.SIGKILL)
	job.Wait()
	l.Await("the download has ended too", func() bool { return len(l.Running(p.plain.CLI)) == 0 })

	for _, answer := range []string{"yes\n", "\x03"} {
		w := p.checkout(rig.Files{"main.tf": `resource "terraform_data" "a" {}`}).shimmed.With("TF_INPUT=1")
		w.Must("apply", "-auto-approve")
		w.Put(rig.Files{"more.tf": p.require("test", "1.0.0") + "terraform {\nbackend \"local\" { path = \"moved\" }\n}\n"})
		job, screen, keyboard := l.AtATerminal(w.Command("init"))
		l.Await("it asks", func() bool { return strings.Contains(screen(), "Enter a value") })
		_, err := io.WriteString(keyboard, answer)
		l.Check(err)
		done := job.Wait().Code == 0
		same(t, "succeeded, and wrote a lock file", []bool{done, strings.Contains(textOrNone(w, lockFile), "h1:")}, []bool{answer == "yes\n", answer == "yes\n"})
		same(t, "times that it asked", strings.Count(screen(), "Enter a value"), 1)
	}
}

func TestInitIsSuppliedUnderTerragruntWithAndWithoutItsCacheServer(t *testing.T) {
	l := newLab(t)
	p := l.newInitPair(l.Tool(tools.Terraform), rig.FromNetworkMirror, false)
	for _, server := range []string{"false", "true"} {
		p := p.checkout(rig.Files{"main.tf": p.require("test", "1.0.0") + thing("test_thing", "a", ""), "terragrunt.hcl": "\n"})
		for _, w := range []rig.Workspace{p.plain, p.shimmed} {
			w = w.With("TG_TF_PATH="+w.CLI, "TG_PROVIDER_CACHE="+server, "TG_PROVIDER_CACHE_DIR="+l.NewDir("terragrunt"), "TG_PROVIDER_CACHE_REGISTRY_NAMES="+p.host)
			w.CLI = l.Tool(tools.Terragrunt)
			output := w.Must("run", "--non-interactive", "--", "plan").Text()
			same(t, "supplied, with the server "+server, strings.Contains(output, "supplied by tfpool"), w.Dir == p.shimmed.Dir)
		}
		same(t, "the lock file", textOrNone(p.shimmed, lockFile), l.Read(p.plain.Path(lockFile)))
	}
}

func TestAProviderInUseLooksUsedToACleaner(t *testing.T) {
	p, files, _ := withLargePackage(newLab(t), tools.Terraform157, true)
	w := p.checkout(files).shimmed
	w.Must("init")
	longAgo := time.Now().Add(-72 * time.Hour)
	accessed := func() time.Time {
		var info syscall.Stat_t
		p.Check(syscall.Stat(programIn(w), &info))
		return time.Unix(info.Atim.Unix())
	}
	// The kernel notes an access only if the last is older than the last change, and setting the times is a change.
	// A sealed file has the same stamp after that, so its hash stays remembered.
	p.Check(safefile.Seal(programIn(w)))
	w.Must("init")
	p.Check(os.Chtimes(programIn(w), longAgo, time.Time{}))
	w.Must("init")
	withShim := accessed().After(longAgo)
	p.Check(os.Chtimes(programIn(w), longAgo, time.Time{}))
	w.With("TFPOOL_DISABLE=1").Must("init")
	same(t, "the access time has moved", withShim, accessed().After(longAgo))
}
