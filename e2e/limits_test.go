package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/load"
	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// chain has aliases that each need the one before. Its output joins their labels.
func chain(aliases int) (config, want string) {
	var text strings.Builder
	previous := `""`
	for i := range aliases {
		fmt.Fprintf(&text, `
provider "test" {
  alias = "a%d"
  label = "%[1]d,"
}
resource "test_thing" "a%[1]d" {
  provider = test.a%[1]d
  name     = %s
}`, i, previous)
		previous = fmt.Sprintf(`"${test_thing.a%d.name}${test_thing.a%[1]d.label}"`, i)
		want += fmt.Sprint(i, ",")
	}
	return text.String() + "\noutput \"labels\" { value = " + previous + " }\n", want
}

func TestTwoRunsOfManyAliasesFinishUnderACapOfEight(t *testing.T) {
	l := newLoadLab(t)
	d := l.servePortable("--max-backends=8")
	config, want := chain(either(24, 100))
	workspaces := []rig.Workspace{l.reattached(d, config), l.reattached(d, config)}
	var jobs []*rig.Job
	for _, w := range workspaces {
		jobs = append(jobs, w.Go("apply", "-auto-approve"))
	}
	most := 0
	for ; slices.ContainsFunc(jobs, (*rig.Job).Running); time.Sleep(100 * time.Millisecond) {
		// Those that are still there after the count existed together.
		most = max(most, len(slices.DeleteFunc(d.Children(), func(pid int) bool { return !rig.Alive(pid) })))
	}
	for i, job := range jobs {
		job.Succeed()
		same(t, "labels", workspaces[i].Output("labels"), want)
	}
	same(t, "most processes at once", most, 8)
	same(t, "starts over the cap", d.Status().Pool.OverCap, 0)
}

func TestANestedRunGoesOneOverTheCap(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--max-backends=1")
	inner := l.workspace(d, reporting(`label = "inner"`, ""))
	script := filepath.Join(l.Home, "inner.sh")
	l.Write(script, fmt.Sprintf("%s='%s' %s -chdir=%s apply -auto-approve", "TF_REATTACH_PROVIDERS", strings.SplitN(d.Reattach, "=", 2)[1], inner.CLI, inner.Dir))
	observe(l.workspace(d, reporting("", fmt.Sprintf(`script = "sh sh %s"`, script))))
	same(t, "the inner run's label", reportOf(inner, "report").Label, "inner")
	contains(t, d.Output(), "more than max-backends")
	same(t, "backends afterwards", len(d.Settle().Backends), 1)
}

func TestMoreOpenEphemeralResourcesThanBackendsFinish(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"--max-backends=2", "--max-memory=1MiB"} {
		t.Run(limit, func(t *testing.T) {
			l := newLab(t)
			config, label := "", ""
			for i := range 4 {
				config += fmt.Sprintf("provider \"test\" {\n alias = \"a%d\"\n label = %[1]d\n}\nephemeral \"test_token\" \"t%[1]d\" { provider = test.a%[1]d }\n", i)
				label += fmt.Sprintf("${ephemeral.test_token.t%d.value},", i)
			}
			w := l.workspace(l.servePortable(limit), config+reporting(`label = "`+label+`"`, ""))
			same(t, "label", observe(w).Label, "token of 0,token of 1,token of 2,token of 3,")
		})
	}
}

func TestAFullPoolTimesOutWithTheCure(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable("--max-backends=1", "--queue-timeout=3s"), l.newGate()
	holder := l.workspace(d, reporting("", gate.script())).Go("plan")
	gate.await(1)
	l.workspace(d, reporting(`label = "other"`, "")).Go("plan").Fail("no backend free in time", "Raise max-backends")
	gate.open()
	holder.Succeed()
}

func TestAHeldApplyOutlastsRecyclingsAndTimeouts(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable("--share=all", "--max-age=7s", "--freeze-timeout=5s"), l.newGate()
	held := l.oneKeyWorkspace(d, slowCreate(gate))
	job := held.Go("apply", "-auto-approve")
	holder := gate.await(1)[0]
	reader, pids := l.oneKeyWorkspace(d, reporting("", "")), map[int]bool{}
	for i := range 18 { // for longer than either setting
		next := time.After(700 * time.Millisecond)
		if pids[observe(reader).Pid] = true; i%3 == 2 {
			d.Command("recycle").Succeed()
		}
		<-next
	}
	same(t, "the first plans shared its backend, and later ones had new ones", []bool{pids[holder], len(pids) > 5}, []bool{true, true})
	gate.open()
	job.Succeed()
	same(t, "the object", l.Read(held.Path("made")), "once")
}

func TestAnOutsideChangeShowsAfterRecycleOrMaxAge(t *testing.T) {
	l := newLab(t)
	remote := filepath.Join(l.Home, "object")
	config := reporting("", fmt.Sprintf("cached_file = %q", remote))
	l.Write(remote, "first")
	d := l.servePortable()
	w := l.workspace(d, config)
	observe(w)
	l.Write(remote, "second")
	same(t, "from the provider's cache", observe(w).CachedFile, "first")
	d.Settle()
	d.Command("recycle").Succeed()
	same(t, "processes and replies after recycle", len(d.Children())+d.Status().Replies.Entries, 0)
	same(t, "after recycle", observe(w).CachedFile, "second")

	w = l.workspace(l.servePortable("--max-age=2s"), config)
	observe(w)
	l.Write(remote, "third")
	time.Sleep(2 * time.Second)
	same(t, "after max-age", observe(w).CachedFile, "third")
}

func TestALeakingBackendIsReplaced(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--max-backend-memory=64MiB")
	w := l.workspace(d, reporting("", `script = "`+strings.Repeat(`leak\n`, 24)+`"`))
	first := observe(w).Pid
	same(t, "under the limit", observe(w).Pid, first)
	observe(w)
	l.Await("the backend ends", func() bool { return d.Status().Pool.Ended["max-backend-memory"] == 1 })
	differ(t, "over the limit", observe(w).Pid, first)
}

func TestRotatingTokensDoNotPushOutABusyKey(t *testing.T) {
	l := newLab(t)
	w := l.oneKeyWorkspace(l.servePortable("--max-backends=3"), reporting("", ""))
	observe(w)
	observe(w) // two commands may be one job, so it takes three to count as busy
	regular := observe(w).Pid
	for i := range 8 {
		observe(w.With(fmt.Sprint("TOKEN=", i)))
	}
	same(t, "backend", observe(w).Pid, regular)
}

func TestAShortSoak(t *testing.T)  { load.Soak(newLoadLab(t).Lab, 200, 256<<20, t.Output()) }
func TestAShortChaos(t *testing.T) { load.Chaos(newLab(t).Lab, either(20, 40), 1, t.Output()) }
