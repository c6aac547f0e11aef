package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func TestReadersShareOneProcessAtOnce(t *testing.T) {
	l := newLab(t)
	d, meeting := l.servePortable("--max-backends=1"), l.NewDir("meeting")
	var workspaces []rig.Workspace
	for range 5 {
		workspaces = append(workspaces, l.workspace(d, reporting(`label = "x"`, fmt.Sprintf(`script = "meet 5 %s"`, meeting))))
	}
	atOnce(workspaces, "apply", "-refresh-only", "-auto-approve")
	for _, w := range workspaces {
		same(t, "process", reportOf(w, "report").Pid, reportOf(workspaces[0], "report").Pid)
		same(t, "Configure calls", reportOf(w, "report").Configures, 1)
	}
}

func TestAnApplyHasItsProcessToItself(t *testing.T) {
	l := newLab(t)
	d, gate := l.Serve(testProviderFlag(6)), l.newGate()
	w := l.workspace(d, reporting("", ""))
	reader := observe(w).Pid
	first := apply(w).Pid
	differ(t, "a reader's and an apply's process", reader, first)
	differ(t, "the next apply's process", apply(w).Pid, first)

	w.Put(rig.Files{"main.tf": reporting("", gate.script())})
	jobs := []*rig.Job{w.Go("apply", "-auto-approve", "-state=one"), w.Go("apply", "-auto-approve", "-state=other")}
	pids := gate.await(2)
	differ(t, "the processes of two applies with one key", pids[0], pids[1])
	gate.open()
	for _, job := range jobs {
		job.Succeed()
	}
}

func TestShareNoneStartsAProcessForEachSession(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--share=none")
	w := l.reattached(d, reporting("", "")+`
provider "test" { alias = "twin" }
data "test_process" "twin" { provider = test.twin }
output "twin" { value = data.test_process.twin.report }`)
	first := observe(w)
	differ(t, "two aliases' processes", first.Pid, reportOf(w, "twin").Pid)
	same(t, "directory", first.Dir, w.Dir)
	same(t, "backends after the run", len(d.Settle().Backends), 0)

	before := d.Status()
	differ(t, "two runs' processes", first.Pid, observe(w).Pid)
	same(t, "replies fetched again", d.Status().Replies.Misses, before.Replies.Misses)
	same(t, "whole schemas", d.Status().Schemas.Whole, 0)
}

func TestAPlanAfterAnApplyReadsNoOlderCache(t *testing.T) {
	t.Parallel()
	for profile, want := range map[string]string{"": "old new", "caches-no-reads = true": "old"} {
		t.Run(profile, func(t *testing.T) {
			l := newLab(t)
			d := l.Serve(testProviderFlag(6), l.settings(`provider "tfpool/test" { `+profile+` }`))
			remote := filepath.Join(l.NewDir("remote"), "object")
			l.Write(remote, "old")
			reader := l.workspace(d, reporting("", fmt.Sprintf("cached_file = %q", remote)))
			same(t, "before", observe(reader).CachedFile, "old")
			l.workspace(d, thing("test_thing", "a", fmt.Sprintf("file = %q\nvalue = \" new\"", remote))).Must("apply", "-auto-approve")
			same(t, "after", observe(reader).CachedFile, want)
		})
	}
}

func TestAFailedConfigureIsNotRemembered(t *testing.T) {
	l := newLab(t)
	d, flag := l.servePortable(), filepath.Join(l.Home, "ready")
	w := l.workspace(d, reporting(fmt.Sprintf(`script = "sh test -e %s"`, flag), ""))
	w.Go("plan").Fail("Step sh failed")
	same(t, "configured backends", len(d.Configured()), 0)
	l.Write(flag, "")
	same(t, "Configure calls", observe(w).Configures, 1)
}

func TestValidateOnAKnownWorkspaceStartsNoProcess(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--idle-timeout=50ms")
	config := reporting(`label = "x"`, "") + thing("test_thing", "a", "")
	l.workspace(d, config).Must("validate")
	l.Await("the pool is empty", func() bool { return len(d.Status().Backends) == 0 })
	started := d.Status().Pool.Started
	l.workspace(d, config).Must("validate")
	same(t, "processes started", d.Status().Pool.Started, started)
}

func TestAProfileCanKeepSessionsApart(t *testing.T) {
	l := newLab(t)
	for profile, shares := range map[string]bool{
		`private = true`: false, `private-types = ["test_proc*"]`: false, `private-settings = ["label=x"]`: false,
		`private-settings = ["label=y", "$UNSET"]`: true,
	} {
		w := l.workspace(l.Serve(testProviderFlag(6), l.settings(`provider "tfpool/test" { `+profile+` }`)), reporting(`label = "x"`, ""))
		first := observe(w).Pid
		same(t, profile, observe(w).Pid == first, shares)
	}
}

func TestAFileThatIsRewrittenDuringConfigureIsReadAgain(t *testing.T) {
	l := newLab(t)
	gate, credentials := l.newGate(), l.Home+"/credentials"
	l.Write(credentials, "half wri")
	w := l.workspace(l.servePortable(), reporting(fmt.Sprintf("credentials_file = %q\n%s", credentials, gate.script()), ""))
	job := w.Go("apply", "-refresh-only", "-auto-approve")
	first := gate.await(1)[0]
	l.Write(credentials, "half written no more")
	gate.open()
	job.Succeed()
	differ(t, "process", reportOf(w, "report").Pid, first)
	same(t, "credentials", reportOf(w, "report").Credentials, "half written no more")
}

func TestAProviderBlockThatNamesAnOpenFileIsRefused(t *testing.T) {
	l := newLab(t)
	l.reattached(l.servePortable(), reporting(`credentials_file = "/dev/fd/63"`, "")).Go("plan").Fail("name an open file of the CLI", "Name a real file")
}
