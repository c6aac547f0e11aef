package own

import (
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

func TestARunWaitsOnlyForEndedRunsOfItsOwnProviders(t *testing.T) {
	ended := exec.Command("true")
	check(t, ended.Run())
	// The names are this process's own, since another may be running the same test program.
	var ours, other workspace.Candidate
	ours.Source, other.Source = reattach.Source(t.TempDir()), reattach.Source(t.TempDir())
	hold := func(pid int, provider workspace.Candidate) (release func()) {
		return holdTeardownLock(Request{Pid: pid, Referrals: []sharing.Referral{{Candidate: provider}}})
	}
	synctest.Test(t, func(t *testing.T) {
		waits := func(what string, want time.Duration) {
			began := time.Now()
			AwaitTeardowns([]workspace.Candidate{ours})
			if got := time.Since(began); got.Round(100*time.Millisecond) != want {
				t.Errorf("%s: waited %v, want %v", what, got, want)
			}
		}
		defer hold(os.Getpid(), ours)()
		defer hold(1, ours)()
		defer hold(ended.Process.Pid, other)()
		waits("runs that go on, and another provider's", 0)
		time.AfterFunc(time.Second, hold(ended.Process.Pid, ours))
		waits("a run that has ended", time.Second)
		defer hold(ended.Process.Pid, ours)()
		waits("a proxy that is stuck", longestTeardown)
	})
}
