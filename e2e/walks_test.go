package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestAReadAfterAWriteInOneApplySeesTheWrite(t *testing.T) {
	t.Parallel()
	const config = `
data "test_process" "before" { cached_file = "./object" }
resource "test_thing" "a" {
  name       = "a"
  file       = "./object"
  value      = " new"
  depends_on = [data.test_process.before]
}
data "test_process" "after" {
  cached_file = "./object"
  depends_on  = [test_thing.a]
}
output "after" { value = jsondecode(data.test_process.after.report).CachedFile }`
	for _, cli := range oneOf(t, clis) {
		for profile, settings := range testProfiles {
			t.Run(fmt.Sprint(cli, " ", profile), func(t *testing.T) {
				p := newLab(t).pairThroughShim(cli, settings, config)
				p.put(rig.Files{"object": "old"})
				p.run(0, "apply", "-auto-approve")
				same(t, "the value in the state", p.pooled.Output("after"), "old new")
			})
		}
	}
}

// The provider takes these in Configure, so a process that outlives its walk fails the next one.
func TestAWalkFreesItsPortLockAndDeviceSession(t *testing.T) {
	t.Parallel()
	const private = `provider "tfpool/test" { private = true }`
	all := []string{"listen", "lock", "session"}
	cases := []struct {
		name, settings string
		steps          []string
	}{
		{"no profile", "", all},
		{"private", private, all},
		{"portable with a port", portableTest, []string{"listen"}},
		{"portable with a lock", portableTest, []string{"lock"}},
	}
	// With an unknown label, the plan walk's block differs from the apply walk's.
	labels := map[string]string{"known": `"mine"`, "unknown at plan time": "terraform_data.label.output"}
	for _, cli := range oneOf(t, clis) {
		for block, label := range labels {
			t.Run(fmt.Sprint(cli, " ", block), func(t *testing.T) {
				l := newLab(t)
				empty := l.installed(cli, "\n")
				want := holdingRuns(l, cloneOf(empty), label, all)
				for _, c := range cases {
					t.Run(c.name, func(t *testing.T) {
						l, w := l.reportingTo(t), empty
						w.Lab = l.Lab
						same(t, "outputs", holdingRuns(l, l.shimmedWith(cloneOf(w), c.settings), label, c.steps), want)
					})
				}
			})
		}
	}
}

// The plain CLI exits only when its providers have. A proxy ends them afterwards, and on a busy machine much later.
func TestARunWaitsForThePortOfOneThatHasJustEnded(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"in its own proxy": "", "in the daemon": portableTest} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			w := l.shimmedWith(l.installed(tools.Terraform157, fmt.Sprintf(`provider "test" { script = "listen %s" }
resource "terraform_data" "last" {
  provisioner "local-exec" { command = "touch reached; until [ -e go ]; do sleep 0.05; done" }
  depends_on = [test_thing.a]
}
`, l.FreeAddress())+thing("test_thing", "a", "")), settings)
			first := w.Go("apply", "-auto-approve")
			l.Await("the CLI is done with the provider", func() bool { return textOrNone(w, "reached") == "" })
			thaw := l.Freeze(l.OwnProxies()[0])
			defer thaw()
			w.Put(rig.Files{"go": "now"})
			first.Succeed()
			time.AfterFunc(time.Second, thaw)
			w.Must("plan", "-detailed-exitcode")
		})
	}
}

// reportingTo returns the same lab for a subtest.
func (l lab) reportingTo(t *testing.T) lab {
	sub := *l.Lab
	sub.T = t
	return lab{&sub, t}
}

// holdingRuns returns the outputs of three commands that follow each other with no pause.
func holdingRuns(l lab, w rig.Workspace, label string, steps []string) (outputs [][]string) {
	l.Helper()
	arguments := map[string]string{"listen": l.FreeAddress(), "lock": l.NewDir("lock") + "/file", "session": l.NewDir("device")}
	var script strings.Builder
	for _, step := range steps {
		fmt.Fprintln(&script, step, arguments[step])
	}
	w.Put(rig.Files{"main.tf": fmt.Sprintf(`
resource "terraform_data" "label" { input = "mine" }
provider "test" {
  label  = %s
  script = %q
}
`, label, script.String()) + thing("test_thing", "a", "")})
	for _, args := range [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}, {"apply", "-refresh-only", "-auto-approve"}} {
		withoutRandomIDs := slices.DeleteFunc(lines(w, w.Must(args...)), func(line string) bool { return strings.HasPrefix(line, "terraform_data.label:") })
		outputs = append(outputs, withoutRandomIDs)
	}
	return outputs
}

func TestTheProcessesOfATestsWalksDoNotPileUp(t *testing.T) {
	t.Parallel()
	const blocks, mostAlive = 12, 2
	var file strings.Builder
	for i := range blocks {
		fmt.Fprintf(&file, "run \"number_%d\" {\n  variables {\n    value = \"%[1]d\"\n  }\n}\n", i)
	}
	config := `variable "value" {}` + "\n" + thing("test_thing", "a", "value = var.value\nscript = \"census ${path.cwd}/alive\"")
	for _, cli := range oneOf(t, newerCLIs) {
		t.Run(cli.String(), func(t *testing.T) {
			p := newLab(t).pairThroughShim(cli, "", config)
			p.put(rig.Files{"main.tftest.hcl": file.String()})
			// One after the other, or each would count the other's processes.
			plain := p.plain.Must("test")
			same(t, "output", lines(p.pooled, p.pooled.Must("test")), lines(p.plain, plain))
			for side, w := range map[string]rig.Workspace{"plain": p.plain, "pooled": p.pooled} {
				var counts []int
				for field := range strings.FieldsSeq(w.Read(w.Path("alive"))) {
					count, err := strconv.Atoi(field)
					w.Check(err)
					counts = append(counts, count)
				}
				if len(counts) != blocks || slices.Min(counts) < 1 || slices.Max(counts) > mostAlive {
					t.Errorf("%s: want 1 to %d live processes at each of %d writes, got %v", side, mostAlive, blocks, counts)
				}
			}
		})
	}
}

// The late twin is configured while the first is idle, which is also how the
// next walk begins. The first still has writes to make.
func TestTwinAliasesEachMakeTheirWritesOnce(t *testing.T) {
	t.Parallel()
	config := `
provider "test" { label = "same" }
provider "test" {
  alias = "early"
  label = "same"
}
provider "test" {
  alias = "late"
  label = test_thing.b.label
}
`
	var things []string
	after := ""
	for i, alias := range []string{"test", "test.early", "test.late", "test", "test.early", "test.late"} {
		name := string(rune('a' + i))
		things = append(things, thing("test_thing", name, fmt.Sprintf("provider = %s\nfile = \"./writes\"\nvalue = %q\ndepends_on = [%s]", alias, name, after)))
		after = "test_thing." + name
	}
	config += strings.Join(things, "")
	for _, cli := range oneOf(t, clis) {
		for profile, settings := range testProfiles {
			t.Run(fmt.Sprint(cli, " ", profile), func(t *testing.T) {
				p := newLab(t).pairThroughShim(cli, settings, config)
				p.run(0, "apply", "-auto-approve")
				p.compareFile("writes", "abcdef")
				p.compareStates()
			})
		}
	}
}
