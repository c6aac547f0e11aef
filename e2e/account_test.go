package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/proxy"
)

// causes returns each cost as "work: cause => cure".
func causes(costs []proxy.Cost) (text string) {
	for _, cost := range costs {
		text += fmt.Sprintf("%s: %s => %s\n", cost.Work, cost.Cause, cost.Cure)
	}
	return text
}

func TestEverydayEventsAreExpectedAndGetNoCure(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.oneKeyWorkspace(d, reporting(`credentials_file = "creds"`, ""))
	w.Put(rig.Files{"creds": "one"})
	w.Must("plan")
	for _, variables := range [][]string{{"HTTPS_PROXY=http://127.0.0.1:1"}, {"TENANT=a"}, {"BUILDKITE_JOB_ID=1"}, {"ACME_TOKEN=a", "BUILD_ID=1"}, {"FORGED\nROW\x1b=1"}} {
		w.With(variables...).Must("plan")
	}
	w.Put(rig.Files{"creds": "two"})
	w.Must("plan")
	w.Must("apply", "-auto-approve")
	w.Must("providers", "schema", "-json")
	w.Put(rig.Files{"main.tf": reporting("credentials_file = \"creds\"\nlabel = 1", "")})
	w.Must("plan")
	d.Command("recycle").Succeed()
	w.Must("plan")

	status := d.Settle()
	same(t, "avoidable costs", status.Account.Avoidable, []proxy.Cost{})
	same(t, "the most misses for one reason", slices.Max(slices.Collect(maps.Values(status.Sessions.Misses))), 0)
	const differs = "it differs from an earlier run in "
	contains(t, causes(status.Account.Expected),
		"new process: no backend of the provider is warm", "new process: a private backend: the command may write", "new process: its backend has ended: recycled",
		"new process: "+differs+"environment: TENANT", "new process: "+differs+"environment: ACME_TOKEN, BUILD_ID", "new process: "+differs+"file: the one in credentials_file",
		"schema fetch: it had not been asked for before", "schema fetch: "+differs+"environment: TENANT", "validation: "+differs+"provider block: label")
	shown := d.Command("status").Succeed().Stdout
	same(t, "a cure, or a forged line", []bool{strings.Contains(shown, "cure"), strings.Contains(shown+d.Output(), "\nROW")}, []bool{false, false})
	contains(t, d.Output(), `FORGED\nROW\x1b`)
}

func TestAnAvoidableCostHasACureThatWorks(t *testing.T) {
	l := newLab(t)
	twoBuilds := func(settings string) proxy.Status {
		d := l.Serve(testProviderFlag(6), l.settings(settings), "--cache-dir", l.NewDir("cache"))
		w := l.workspace(d, reporting("", ""))
		w.With("BUILD_ID=7").Must("plan")
		w.With("BUILD_ID=8").Must("plan")
		return d.Settle().Status
	}
	status := twoBuilds(portableTest)
	for _, work := range []string{"new process", "schema fetch", "validation"} {
		matches(t, causes(status.Account.Avoidable), `^`+work+`: .* environment: BUILD_ID => .* in /\S+/tfpool.hcl: provider "tfpool/test" \{ ignored-variables = \["BUILD_ID"\] \}$`)
	}
	same(t, "the largest is first", slices.IsSortedFunc(status.Account.Avoidable, func(a, b proxy.Cost) int { return int((b.Seconds - a.Seconds) * 1e9) }), true)
	same(t, "misses", []int{status.Sessions.Misses["environment"], len(status.Sessions.Reasons)}, []int{1, 1})

	_, pasted, _ := strings.Cut(status.Account.Avoidable[0].Cure, "tfpool.hcl: ")
	status = twoBuilds(portableTest + pasted)
	same(t, "avoidable costs with the cure", status.Account.Avoidable, []proxy.Cost{})
	for _, work := range []string{"start", "schema", "validation", "configure"} {
		differ(t, "seconds saved on "+work, status.Account.Saved[work], 0)
	}
	status = twoBuilds(strings.Replace(portableTest, "{", "{\ncredential-variables = [\"BUILD_ID\"]", 1))
	same(t, "avoidable costs if the variable is a credential", status.Account.Avoidable, []proxy.Cost{})

	d := l.Serve(testProviderFlag(6), "--max-backends=1")
	one, other := l.workspace(d, reporting("", "")), l.workspace(d, reporting("", ""))
	for _, w := range []rig.Workspace{one, other, one} {
		w.Must("plan")
	}
	matches(t, d.Command("status").Succeed().Stdout, `\ASaved: about \S+s\. This is an estimate`)
	matches(t, causes(d.Settle().Account.Avoidable), `has ended: room => restart the daemon with this in `+l.Home+`/.config/tfpool/config.hcl: max-backends = 2$`)
}

func TestAJobWithNoDaemonGetsItsAccount(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d, file := l.OnDemand(), l.NewDir("job")+"/account"
			plain := l.installed(cli, thing("test_thing", "a", "")+`provider "test" { outdated = 1 }`)
			w := plain.Shimmed(d).With(l.portable(), "TFPOOL_SHARE=none")
			l.Write(file, "earlier text\n")
			// The file must be complete as soon as the CLI has exited.
			account := shell(w.With("TFPOOL_ACCOUNT="+file), `"$0" validate >/dev/null && "$0" plan >/dev/null && cat "$TFPOOL_ACCOUNT"`).Succeed().Stdout
			matches(t, account, `\Aearlier text\ntfpool's account of validate in `+w.Dir, `schema fetch \(1\): it had not been asked for before$`,
				`^tfpool's account of plan in .*\nSaved: .*\n  downloads 0s, hashes [1-9]\S*, starts [1-9]`)
			same(t, "entries", strings.Count(account, "Saved: "), 2)

			result := w.With("TFPOOL_ACCOUNT=stderr", "JOB_ID=2").Must("plan")
			matches(t, result.Stderr, `\Atfpool's account of plan`, `^Avoidable costs(, largest first:|: \S+s, in parts)`)
			same(t, "the plan", result.Stdout, plain.Must("plan").Stdout)
			same(t, "a plan whose account has no place", w.With("TFPOOL_ACCOUNT=/no/such/dir").Must("plan").Stderr, "")
			contains(t, d.Log(), "account cannot be written")
			same(t, "there is a daemon", d.Answers(), false)
			// The text leaves out what is under a twentieth of its run, so only the JSON is sure to have these.
			l.Await("status has the jobs' costs", func() bool {
				all := causes(statusWithNoDaemon(l, d).Account.Avoidable)
				return strings.Contains(all, "validation: a reply with a warning is not kept on disk => correct") && strings.Contains(all, "environment: JOB_ID => ")
			})

			contains(t, w.With("TFPOOL_STRICT=", "TFPOOL_MAX_BACKENDS=many", "TFPOOL_ACCOUNT=stderr").Must("validate").Stderr, "Left to the plain CLI: TFPOOL_MAX_BACKENDS")
			matches(t, w.With("TFPOOL_SHARE=reads", "TFPOOL_ACCOUNT=stderr").Must("plan").Stderr, `^Saved: about [1-9]`, `waiting for tfpool/test`) // though the daemon serves it
		})
	}
}

func TestOnlyAPersonIsToldThatTheSettingsMadeARunPlain(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform157, reporting("", "")).Shimmed(l.OnDemand()).With("TFPOOL_STRICT=")
	atTerminal := func(w rig.Workspace) string {
		cmd := w.Command("-c", `"$0" validate 2>/dev/tty; echo end >/dev/tty`, w.CLI)
		cmd.Path = "/bin/sh"
		screen := l.NewTerminal(cmd)
		l.Start(cmd).Succeed()
		var shown []byte
		for buffer := make([]byte, 4096); !strings.HasSuffix(string(shown), "end\r\n"); {
			n, err := screen.Read(buffer)
			l.Check(err)
			shown = append(shown, buffer[:n]...)
		}
		return strings.TrimSuffix(string(shown), "end\r\n")
	}
	broken := w.With(strings.Replace(l.settings("share = \n\"x\""), "--config", "TFPOOL_CONFIG", 1))
	matches(t, atTerminal(broken), `\Atfpool: falling back to the plain CLI: .*tfpool.hcl:1.*\r\n\z`)
	wrapper := l.NewDir("bin") + "/terraform"
	l.Check(os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$@\"\n", l.Tool(tools.Terraform157)), 0o755))
	matches(t, atTerminal(w.With("PATH="+strings.TrimSuffix(wrapper, "/terraform"))), `\Atfpool: .*set trust-wrapper\r\n\z`)
	same(t, "with sound settings, for automation, when disabled, and into a pipe",
		[]string{atTerminal(w), atTerminal(broken.With("TF_IN_AUTOMATION=1")), atTerminal(broken.With("TFPOOL_DISABLE=1")), broken.Must("validate").Stderr}, []string{"", "", "", ""})
}

func statusWithNoDaemon(l lab, d *rig.Daemon) (status control.Status) {
	l.Helper()
	l.Check(json.Unmarshal([]byte(d.Command("status", "--json").Fail("no tfpool is serving").Stdout), &status))
	return status
}

func TestSavingsOutliveTheDaemon(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	w := l.workspace(d, reporting("", "")).With(l.portable())
	w.Must("plan")
	w.Must("plan")
	saved := d.Settle().Account.Saved
	differ(t, "seconds saved on starts", saved["start"], 0)
	_, hasKey := d.Status().Sessions.Misses["command"]
	same(t, "a key that was released is there", hasKey, true)
	d.Stop()
	same(t, "savings with no daemon", statusWithNoDaemon(l, d).Account.Saved, saved)
	w.Must("plan")
	same(t, "the next daemon adds to them", d.Settle().Account.Saved["start"] > saved["start"], true)
}

func TestTheDefaultSettingsFileIsNamedAndRead(t *testing.T) {
	l := newLab(t)
	d, file := l.OnDemand(), l.Home+"/.config/tfpool/config.hcl"
	plain := l.installed(tools.Terraform, reporting("", ""))
	w := plain.Shimmed(d)
	differ(t, "processes with no settings", observe(w).Pid, observe(w).Pid)
	report := audit(plain, "plan").Succeed().Stdout
	contains(t, report, file)
	l.Write(file, l.Read(strings.TrimPrefix(l.pasted(report), "TFPOOL_CONFIG=")))
	same(t, "processes with the audit's block", observe(w).Pid, observe(w).Pid)
}
