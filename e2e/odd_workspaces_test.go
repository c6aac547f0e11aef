package e2e

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The CLI takes a saved plan's configuration from the plan, so only the daemon meets these files.
func TestNoWorkspaceEndsADaemonThatMustReadIt(t *testing.T) {
	l := newLoadLab(t).withUsualMemory()
	d := l.servePortable()
	w := l.installed(tools.Terraform, thing("test_thing", "a", ""))
	w.Must("plan", "-out=saved")
	odd, oddJSON := w.Path("odd.tf"), w.Path("odd.tf.json")
	text := func(parts ...string) func() error {
		return func() error { return os.WriteFile(odd, []byte(strings.Join(parts, "")), 0o644) }
	}
	json := func(parts ...string) func() error {
		return func() error { return os.WriteFile(oddJSON, []byte(strings.Join(parts, "")), 0o644) }
	}
	const version = "provider \"test\" {\nversion = "
	want := w.Must("show", "saved").Stdout
	for name, create := range map[string]func() error{
		"a FIFO":                     func() error { return syscall.Mkfifo(odd, 0o644) },
		"a loop of links":            func() error { return os.Symlink(odd, odd) },
		"a device":                   func() error { return os.Symlink("/dev/zero", odd) },
		"10 GiB":                     func() error { l.Write(odd, ""); return os.Truncate(odd, 10<<30) },
		"no text":                    text(version, strings.Repeat("\xff\x00", 1000)),
		"deep brackets":              text(version, strings.Repeat("[", 15<<20)),
		"brackets closed in strings": text(version, strings.Repeat(`["]",`, 1<<20)),
		"endless splats":             text(version, "a", strings.Repeat("[*]", 2<<20)),
		"a long list":                text(version, "[", strings.Repeat("1,", 4<<20), "]\n}\n"),
		"a list within the limit":    text(version, "[", strings.Repeat("1,", 124000), "]\n}\n"),
		"a JSON list within it":      json(`{"provider": {"test": {"version": [`, strings.Repeat("1,", 124000), "1]}}}"),
		"much JSON of no interest":   json(`{"locals": {"a": [`, strings.Repeat("1,", 7<<20), "1]}}"),
		"a quote inside a letter":    json("[\"\u0600\", \"", strings.Repeat("[", 15<<20)),
		"a vast index":               text(version, `{a = "1"}[1e600000000]`, "\n}\n"),
		"loops in loops":             text(version, strings.Repeat("[for a in [0, 1, 2, 3] : ", 40), "a", strings.Repeat("]", 40), "\n}\n"),
		"a vast number":              text(version, "1e600000000\n}\n"),
	} {
		l.Check(create())
		job, most := w.Through(d).Go("show", "saved"), int64(0)
		l.Await("the run has ended", func() bool {
			if most = max(most, rig.OwnMemory(d.Pid())); most > 150<<20 {
				d.Kill()
				t.Fatalf("%s: the daemon holds %d bytes", name, most)
			}
			return !job.Running()
		})
		same(t, name, job.Succeed().Stdout, want)
		l.Check(errors.Join(os.RemoveAll(odd), os.RemoveAll(oddJSON)))
	}
}
