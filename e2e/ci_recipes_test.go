package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const (
	githubAction   = "../deploy/github-action/action.yml"
	gitlabTemplate = "../deploy/gitlab-ci.yml"
	// ciCommands are the user's own part of a job.
	ciCommands = "terraform init\nterraform plan -out=saved\nterraform apply saved"
)

func TestTheCIRecipesPassTheirLinter(t *testing.T) {
	l := newLab(t)
	lint := func(schema, file string) *rig.Job {
		return l.Start(exec.Command(l.Tool(tools.SchemaLinter), "--builtin-schema", schema, file))
	}
	lint("vendor.github-actions", githubAction).Succeed()
	// The schema lets a hidden job hold anything, so the template is checked as a real one.
	job := strings.Replace(l.Read(gitlabTemplate), "\n.tfpool:\n", "\nplan:\n  script: [terraform plan]\n", 1)
	l.Write(l.Home+"/job.yml", job)
	lint("vendor.gitlab-ci", l.Home+"/job.yml").Succeed()
	l.Write(l.Home+"/wrong.yml", strings.Replace(job, "before_script", "before-script", 1))
	lint("vendor.gitlab-ci", l.Home+"/wrong.yml").Fail("before-script")
}

// serveArchive serves tfpool on loopback, packed as a release is.
func (l lab) serveArchive() (url, sum string) {
	l.Helper()
	dir := l.NewDir("dist")
	l.build(dir, `tar -c -C "$1" tfpool | gzip -1 >tfpool.tar.gz`, filepath.Dir(programs.Tfpool()))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	l.Cleanup(server.Close)
	return server.URL + "/tfpool.tar.gz", fmt.Sprintf("%x", sha256.Sum256([]byte(l.Read(dir+"/tfpool.tar.gz"))))
}

// checkout returns a workspace with a lock file and nothing installed. Its CLI is a shell, which stops at an error as a runner's does.
func (l lab) checkout() (w rig.Workspace, path string) {
	l.Helper()
	w = l.installed(tools.Terraform, reporting("", ""))
	l.Check(os.RemoveAll(w.Path(".terraform")))
	path = filepath.Dir(l.Link(w.CLI, "terraform")) + ":" + os.Getenv("PATH")
	w.CLI = "bash"
	return w.With("PATH="+path, "NO_PROXY=127.0.0.1", "TFPOOL_STRICT=1", "TFPOOL_DIR="+l.OnDemand().Dir, l.portable()), path
}

func runSteps(w rig.Workspace, script string) *rig.Job { return w.Go("-eo", "pipefail", "-c", script) }

// pooledAndCached checks that a job used tfpool, and that what its recipe saves holds the cache and the plugin cache.
func (l lab) pooledAndCached(w rig.Workspace, saved []string) {
	l.Helper()
	same(l.t, "pooled", startedByTfpool(reportOf(w, "report")), true)
	listing := l.Start(exec.Command("find", saved...)).Succeed().Stdout
	matches(l.t, listing, `/cache/v1/[0-9a-f]+$`, `/plugins/[^/]+/tfpool/test/6\.0\.0$`)
}

func TestTheGitHubActionsStepsSetUpAJob(t *testing.T) {
	l := newLab(t)
	var action struct {
		Runs struct {
			Steps []struct {
				Run, Uses string
				Env, With map[string]string
			}
		}
	}
	l.Check(yaml.Unmarshal([]byte(l.Read(githubAction)), &action))
	if len(action.Runs.Steps) != 2 {
		t.Fatalf("the action has %d steps, and this test knows two", len(action.Runs.Steps))
	}
	install, cache := action.Runs.Steps[0], action.Runs.Steps[1]
	same(t, "the script has an expression", strings.Contains(install.Run, "${{"), false)
	contains(t, cache.Uses+" "+cache.With["key"], "actions/cache@", "hashFiles(inputs.lock-files)")

	url, sum := l.serveArchive()
	w, path := l.checkout()
	temp := l.NewDir("runner temp")
	setUp := func(sum string) *rig.Job {
		inputs := strings.NewReplacer("${{ inputs.url }}", url, "${{ inputs.sha256 }}", sum)
		step := w.With("RUNNER_TEMP="+temp, "GITHUB_PATH="+temp+"/path", "GITHUB_ENV="+temp+"/env")
		for name, value := range install.Env {
			step = step.With(name + "=" + inputs.Replace(value))
		}
		return runSteps(step, install.Run)
	}
	setUp(strings.Repeat("0", len(sum))).Fail("FAILED")
	setUp(sum).Succeed()

	lines := func(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }
	w = w.With(lines(l.Read(temp + "/env"))...).With("PATH=" + strings.TrimSpace(l.Read(temp+"/path")) + ":" + path)
	runSteps(w, ciCommands).Succeed()
	// In a container job, the runner gives the container's path only to what the whole value begins with.
	rest, _ := strings.CutPrefix(cache.With["path"], "${{ runner.temp }}")
	l.pooledAndCached(w, lines(temp+rest))
}

func TestTheGitLabTemplatesStepsSetUpAJob(t *testing.T) {
	l := newLab(t)
	var jobs map[string]struct {
		Variables    map[string]string
		Cache        struct{ Paths []string }
		BeforeScript []string `json:"before_script"`
	}
	l.Check(yaml.Unmarshal([]byte(l.Read(gitlabTemplate)), &jobs))
	template := jobs[".tfpool"]

	url, sum := l.serveArchive()
	w, _ := l.checkout()
	for name, value := range template.Variables {
		w = w.With(name + "=" + strings.ReplaceAll(value, "$CI_PROJECT_DIR", w.Dir))
	}
	job := func(sum string) *rig.Job {
		script := strings.Join(template.BeforeScript, "\n") + "\n" + ciCommands
		return runSteps(w.With("POOL_ARCHIVE_URL="+url, "POOL_ARCHIVE_SHA256="+sum), script)
	}
	job(strings.Repeat("0", len(sum))).Fail("FAILED")
	job(sum).Succeed()

	var saved []string
	for _, path := range template.Cache.Paths {
		saved = append(saved, w.Path(path))
	}
	l.pooledAndCached(w, saved)
}
