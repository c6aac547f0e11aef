package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// countingLogins runs a command on both sides, one after the other, and compares the numbers of Configure calls.
func (p pair) countingLogins(file string, args ...string) {
	p.t.Helper()
	var counts []int
	for _, w := range []rig.Workspace{p.plain, p.pooled} {
		p.Write(file, "")
		w.Must(args...)
		counts = append(counts, strings.Count(p.Read(file), "\n"))
	}
	if counts[0] == 0 || counts[1] > counts[0] {
		p.t.Errorf("%q: %d logins, and %d with the plain CLI", args, counts[1], counts[0])
	}
}

func TestMoreAliasesThanTheDefaultLimitAreEachConfiguredOnce(t *testing.T) {
	t.Parallel()
	for _, cli := range sample(clis, 2) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLoadLab(t)
			logins := l.Home + "/logins"
			p := l.pairThroughShim(cli, portableTest, rig.Layers(cli, 34, logins))
			p.countingLogins(logins, "apply", "-auto-approve")
			p.compareStates()
			p.countingLogins(logins, "plan", "-detailed-exitcode")
			p.pooled = p.pooled.With("TFPOOL_CONFIG=", "TFPOOL_DIR="+l.OnDemand().Dir)
			p.Write(logins, "")
			p.pooled.Must("plan", "-detailed-exitcode")
			same(t, "logins of a plan with no profile", strings.Count(p.Read(logins), "\n"), 34)
		})
	}
}

func TestALimitThatIsHighEnoughCostsNoLogin(t *testing.T) {
	l := newLab(t)
	logins := l.Home + "/logins"
	p := l.pairThroughShim(tools.OpenTofu, "max-backends = 13\nmax-memory = \"20MiB\"", rig.Layers(tools.OpenTofu, 12, logins))
	p.countingLogins(logins, "plan", "-out=saved")
	p.countingLogins(logins, "apply", "saved")
	p.compareStates()
}

// atItsPrompt starts an apply, and returns a function that answers its question and waits for it.
func atItsPrompt(w rig.Workspace) (job *rig.Job, finish func()) {
	w.Helper()
	cmd := w.With("TF_INPUT=1").Command("apply")
	answer, err := cmd.StdinPipe()
	w.Check(err)
	job = w.Start(cmd)
	w.Await("the apply asks", func() bool { return strings.Contains(job.Output(), "Enter a value") || !job.Running() })
	return job, func() {
		_, _ = io.WriteString(answer, "yes\n")
		job.Succeed()
	}
}

func TestNoRunWaitsForAnothersPrompt(t *testing.T) {
	l := newLoadLab(t)
	d := l.OnDemand()
	var finishes []func()
	for _, cli := range []tools.Tool{tools.Terraform157, tools.OpenTofu} {
		_, finish := atItsPrompt(l.installed(cli, rig.Layers(cli, 17, os.DevNull)).Shimmed(d).With(l.portableOnce()))
		finishes = append(finishes, finish)
	}
	l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portableOnce()).Must("plan")
	l.Await("status counts all that the applies hold", func() bool { return len(d.Status().Backends) >= 34 })
	same(t, "backends that were taken back", d.Status().Pool.Ended["taken-back"], 0)
	for _, finish := range finishes {
		finish()
	}
}

// portableOnce is portable, with the same file each time.
func (l lab) portableOnce() string {
	path := l.Root + "/portable.hcl"
	l.Write(path, portableTest)
	return "TFPOOL_CONFIG=" + path
}

func TestAWaitForAnOperatorsLimitIsExplained(t *testing.T) {
	t.Parallel()
	for limit, flag := range map[string]string{"max-backends": "--max-backends=1", "max-memory": "--max-memory=1MiB"} {
		t.Run(limit, func(t *testing.T) {
			l := newLab(t)
			d, gate := l.Serve(flag), l.newGate()
			holder := l.installed(tools.Terraform, slowCreate(gate)).Shimmed(d).Go("apply", "-auto-approve")
			gate.await(1)
			l.Await("the daemon has heard of its size", func() bool { return d.Status().Memory > 1<<20 })
			time.Sleep(time.Second) // the pool reads that five times a second
			waiter, screen, _ := l.AtATerminal(l.installed(tools.Terraform157, reporting("", "")).Shimmed(d).Command("plan"))
			line := fmt.Sprintf("tfpool: waiting for %s; backends are held by pid %d (apply, 1)", limit, holder.Pid())
			l.Await("the person is told", func() bool { return strings.Contains(screen(), line) })
			matches(t, d.Command("status").Succeed().Stdout, fmt.Sprintf(`^%d +plan .* %s$`, waiter.Pid(), limit), fmt.Sprintf(`^%d +apply +1$`, holder.Pid()))
			same(t, "runs that hold room", len(d.Status().Holders), 1)
			gate.open()
			holder.Succeed()
			waiter.Succeed()
			same(t, "lines from tfpool", strings.Count(screen(), "tfpool:"), 1)
		})
	}
}

func TestUnderAnOperatorsLimitARunAtItsPromptGivesUpRoomToOneThatHasNone(t *testing.T) {
	l := newLab(t)
	d := l.Serve("--max-backends=3")
	_, finish := atItsPrompt(l.installed(tools.Terraform157, rig.Layers(tools.Terraform157, 3, os.DevNull)).Shimmed(d))
	l.Await("it uses all of the limit", func() bool { return len(d.Status().Backends) == 3 })
	l.installed(tools.Terraform157, reporting("", "")).Shimmed(d).Must("plan")
	finish()
	same(t, "starts over the limit", d.Settle().Pool.OverCap, 0)
}

func TestALowLimitOnOpenFilesFailsNoApply(t *testing.T) {
	l := newLoadLab(t)
	for aliases, served := range map[int]bool{5: true, 17: false} {
		w := l.installed(tools.Terraform157, rig.Layers(tools.Terraform157, aliases, os.DevNull)).Shimmed(l.OnDemand())
		result := shell(w.With("TFPOOL_ACCOUNT=stderr"), `ulimit -n 256; "$0" apply -auto-approve`).Succeed()
		same(t, "objects", thingsIn(w), 2*aliases)
		same(t, "left to the CLI", strings.Contains(result.Stderr, "raise ulimit -Hn"), !served)
	}
}

// These CLIs open a pidfd each time they poll a process's Pid, and close it only minutes later.
func TestACLIAtItsPromptGainsNoDescriptors(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		job, finish := atItsPrompt(l.installed(cli, thing("test_thing", "a", "")).Shimmed(l.OnDemand()))
		before := l.Descriptors(job.Pid())
		time.Sleep(1500 * time.Millisecond) // it polls once a second
		if after := l.Descriptors(job.Pid()); after > before {
			l.Errorf("%d descriptors, and then %d", before, after)
		}
		finish()
	})
}
