package shim

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
)

func entry(name, socket string, pid int, forOneRun bool) reattach.Entries {
	e := reattach.Unserved()
	e.Addr.String, e.Pid, e.ForOneRun = socket, pid, forOneRun
	return reattach.Entries{"example.com/a/" + name: e}
}

func TestWhichInheritedEntriesReachTheCLI(t *testing.T) {
	const neverAPid = 1 << 30
	config := settings.New()
	config.Proxy.Dir = "/pool"
	inherited := reattach.Entries{}
	for _, entries := range []reattach.Entries{
		entry("users", "/elsewhere/s", neverAPid, false), entry("daemons", "/pool/s", os.Getpid(), false),
		entry("stale", "/pool/s", neverAPid, false), entry("outer", "/elsewhere/s", os.Getpid(), true),
	} {
		maps.Copy(inherited, entries)
	}
	t.Setenv(reattach.Variable, inherited.String())
	for _, c := range []struct {
		ours  string
		plain bool
		want  string
	}{
		{"", false, "[daemons users]"},
		{"", true, "[users]"},
		{entry("new", "/own/s", os.Getpid(), true).String(), false, "[daemons new users]"},
	} {
		var names []string
		for address := range reattach.Parse(environ.New(Environment(config, c.ours, c.plain)).Get(reattach.Variable)) {
			names = append(names, filepath.Base(address))
		}
		if slices.Sort(names); fmt.Sprint(names) != c.want {
			t.Errorf("plain = %t: got %v, want %s", c.plain, names, c.want)
		}
	}
}

func script(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec terraform \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAWrapperThatFindsTheShimAgainIsPassedOver(t *testing.T) {
	first, second := script(t, t.TempDir(), "terraform"), script(t, t.TempDir(), "terraform")
	t.Setenv("PATH", filepath.Dir(first)+":"+filepath.Dir(second))
	t.Setenv(trailVariable, "")
	// A second visit may be a provisioner's run of the same command. Another command starts a new trail.
	for i, step := range []struct{ command, want string }{{"plan", first}, {"plan", first}, {"plan", second}, {"init", first}} {
		found, trail, err := findCLI("terraform", []string{step.command})
		if err != nil || found != step.want {
			t.Fatalf("step %d: found %s, want %s: %v", i, found, step.want, err)
		}
		t.Setenv(trailVariable, trail)
	}
}

func TestOnlyTheCLIsOnPathGetAShim(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"terraform1.9.8", "terraform-docs", "tofu", "terragrunt"} {
		script(t, dir, name)
	}
	t.Setenv("PATH", dir)
	if names, err := NamesOnPath(); err != nil || fmt.Sprint(names) != "[terraform1.9.8 tofu]" {
		t.Error(names, err)
	}
	if err := Install(dir, []string{"tofu"}); err == nil || !strings.Contains(err.Error(), "is not tfpool, and nothing was installed") {
		t.Errorf("over a real CLI: %v", err)
	}
}

func TestANestedRunIsTimedButKeepsOutOfTheOuterRunsAccount(t *testing.T) {
	t.Setenv(ledger.JournalVariable, joinJournals("/tmp/tfpool-time-1", "", "/tmp/"+accountJournal+"2"))
	if got := fmt.Sprint(inheritedJournals()); got != "[/tmp/tfpool-time-1]" {
		t.Error(got)
	}
}
