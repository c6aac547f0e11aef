package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The provider sends one request at a time for each process, so plans that shared one would take turns.
func TestGitHubPlansDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	const plans = 8
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.GitHub)
			var held atomic.Int32
			released := make(chan struct{})
			url := l.startMock(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/users/held") {
					held.Add(1)
					<-released
				}
				if strings.HasSuffix(r.URL.Path, "keys") {
					_, _ = io.WriteString(w, "[]")
				} else {
					_, _ = io.WriteString(w, `{"id": 1, "login": "dummy"}`)
				}
			}))
			release := sync.OnceFunc(func() { close(released) })
			defer release()
			_, w := l.bothWays(cli, rig.Require(tools.GitHub)+fmt.Sprintf(`
provider "github" {
  base_url = "%s/"
  owner    = "dummy"
  token    = "dummy"
}
variable "user" { default = "prompt" }
data "github_user" "u" { username = var.user }
output "login" { value = data.github_user.u.login }`, url))
			same(t, "login", plannedOutput(w, "login"), "dummy")

			var jobs []*rig.Job
			for range plans {
				jobs = append(jobs, copyOfWorkspace(w).Go("plan", "-var=user=held"))
			}
			l.Await("every plan has a request in flight", func() bool {
				for _, job := range jobs {
					if !job.Running() {
						l.Fatalf("a plan ended before its request was answered: %v", job.Wait())
					}
				}
				return held.Load() == plans
			})
			release()
			for _, job := range jobs {
				contains(t, job.Succeed().Text(), `login = "dummy"`)
			}
		})
	}
}
