package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func TestAnEphemeralResourceWhoseOpeningCrashesIsOpenedOnce(t *testing.T) {
	t.Parallel()
	opening := func(more string) string {
		return fmt.Sprintf("ephemeral \"test_token\" \"t\" { script = \"note ${path.cwd}/opened x%s\" }\nlocals { token = ephemeral.test_token.t.value }", more)
	}
	for _, cli := range oneOf(t, newerCLIs) {
		t.Run(cli.String(), func(t *testing.T) {
			p := newLab(t).pairThroughShim(cli, portableTest, opening(""))
			p.run(0, "plan") // warms whatever may be kept
			p.put(rig.Files{"opened": "", "main.tf": opening(`\npanic out of cheese`)})
			// The two report a crash in different words.
			p.plain.Go("plan").Fail()
			p.pooled.Go("plan").Fail()
			p.compareFile("opened", "x\n")
		})
	}
}

// Providers order their writes with locks inside the process, which a second process would not see.
func TestASessionThatMovesNeverWritesInTwoProcessesAtOnce(t *testing.T) {
	t.Parallel()
	const settings = `
share = "all"
provider "tfpool/test" {
  portable      = true
  private-types = ["test_old_thing"]
}`
	reasons := map[string]struct{ kind, argument string }{
		"for a path":         {"test_thing", `file = "./written"`},
		"for a private type": {"test_old_thing", ""},
	}
	for _, cli := range oneOf(t, clis) {
		for reason, mover := range reasons {
			t.Run(cli.String()+" "+reason, func(t *testing.T) {
				l := newLab(t)
				p := l.pairThroughShim(cli, settings, "\n")
				writersAtOnce := func(w rig.Workspace) int {
					journal, begun, overlap := l.NewDir("journal")+"/file", l.NewDir("begun"), l.NewDir("overlap")
					write := func(steps string) string {
						return fmt.Sprintf("script = %q\n", fmt.Sprintf("sign %s begins\n%s\nsign %[1]s ends", journal, steps))
					}
					// The slow write is in flight before the mover's is sent, and waits for it.
					w.Put(rig.Files{"main.tf": thing("test_thing", "slow", write("meet 2 "+begun+"\nlinger 2 "+overlap)) +
						thing("test_thing", "signal", write("meet 2 "+begun)) +
						thing(mover.kind, "mover", write("linger 2 "+overlap)+"depends_on = [test_thing.signal]\n"+mover.argument)})
					contains(t, w.Must("apply", "-auto-approve").Text(), "3 added")
					same(t, "writes begun", strings.Count(l.Read(journal), "begins"), 3)
					return mostWritersIn(l.Read(journal))
				}
				same(t, "processes writing at once", writersAtOnce(p.pooled), writersAtOnce(p.plain))
			})
		}
	}
}

// mostWritersIn reads lines of "PID begins" and "PID ends".
func mostWritersIn(journal string) (most int) {
	inFlight := map[string]int{}
	for line := range strings.Lines(journal) {
		pid, event, _ := strings.Cut(strings.TrimSpace(line), " ")
		if event == "begins" {
			inFlight[pid]++
		} else if inFlight[pid]--; inFlight[pid] == 0 {
			delete(inFlight, pid)
		}
		most = max(most, len(inFlight))
	}
	return most
}

// The program may have been a credential helper, whose answer no key holds.
func TestABackendThatRanAProgramIsNotLentAgain(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			p := newLab(t).pairThroughShim(cli, portableTest, reporting("", ""))
			lentAgain := func(w rig.Workspace, providerLabel, script string) bool {
				w.Put(rig.Files{"main.tf": reporting(fmt.Sprintf("label = %q", providerLabel), fmt.Sprintf("script = %q", script))})
				first := observe(w).Pid
				return observe(w).Pid == first
			}
			same(t, "a backend that ran nothing is lent again", lentAgain(p.pooled, "none", ""), true)
			for program, script := range map[string]string{"has exited": "sh true", "still runs": "child"} {
				same(t, "lent again with a program that "+program, lentAgain(p.pooled, program, script), lentAgain(p.plain, program, script))
			}
		})
	}
}

// Of many quick validations only some are followed by an inspection, so the last one must not escape.
func TestABlankBackendWithSideEffectsIsNotLentAgain(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, "# each case has its own")
	for step, kept := range map[string]int{"sleep 0s": 1, "sh true": 0, "listen 127.0.0.1:0": 0, "lock " + l.Home + "/lock": 0} {
		d.Command("recycle").Succeed()
		w.Put(rig.Files{"main.tf": fmt.Sprintf(`
data "test_process" "first" {}
data "test_process" "last" {
  depends_on = [data.test_process.first]
  script     = "validating %s"
}`, step)})
		w.Must("validate")
		same(t, "backends kept after "+step, len(d.Settle().Backends), kept)
	}
}

func TestABlankBackendWithSideEffectsIsNotConfigured(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, "# each case has its own")
	for step, configured := range map[string]bool{"sleep 0s": true, "listen 127.0.0.1:0": false} {
		d.Command("recycle").Succeed()
		journal := l.NewDir("journal") + "/file"
		w.Put(rig.Files{"main.tf": reporting("", "") + fmt.Sprintf(`
data "test_process" "only_validated" {
  depends_on = [data.test_process.p]
  count      = 0
  script     = "validating sign %s validated\n%s"
}`, journal, step)})
		reader := observe(w).Pid
		same(t, "the process that did "+step+" was configured", l.Read(journal) == fmt.Sprintf("%d validated\n", reader), configured)
	}
}
