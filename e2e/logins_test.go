package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// bothWays initialises one directory, and returns it for the plain CLI and for the shim on default settings.
func (l lab) bothWays(cli tools.Tool, config string) (plain, shimmed rig.Workspace) {
	l.Helper()
	plain = l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": config})
	plain.Must("init")
	return plain, plain.Shimmed(l.OnDemand())
}

// copyOfWorkspace returns the same files in a new directory, which saves an init.
func copyOfWorkspace(w rig.Workspace) rig.Workspace {
	w.Helper()
	dir := w.NewDir("ws")
	w.Start(exec.Command("cp", "-a", w.Dir+"/.", dir)).Succeed()
	w.Dir = dir
	return w
}

// plannedOutput runs a plan, and returns the value that it shows for a new string output.
func plannedOutput(w rig.Workspace, name string) string {
	w.Helper()
	result := w.Must("plan")
	match := regexp.MustCompile(`\+ ` + name + ` = "(.*?)"`).FindStringSubmatch(result.Text())
	if match == nil {
		w.Fatalf("want the output %q, but %v", name, result)
	}
	return match[1]
}

// startMock serves HTTP on loopback for the rest of the test, and returns the URL.
func (l lab) startMock(handler http.Handler) string {
	server := httptest.NewServer(handler)
	l.Cleanup(server.Close)
	return server.URL
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// openStackMock plays Keystone and Nova's key pairs. A token is the name of its project.
type openStackMock struct {
	mu      sync.Mutex
	written []string // the project of each write
}

func (o *openStackMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	project := r.Header.Get("X-Auth-Token")
	switch r.Method + " " + r.URL.Path {
	case "POST /v3/auth/tokens":
		var login struct {
			Auth struct {
				Scope struct{ Project struct{ ID string } }
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&login)
		w.Header().Set("X-Subject-Token", login.Auth.Scope.Project.ID)
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"token": {"catalog": [{"type": "compute", "endpoints": [{"interface": "public", "url": "http://%s/compute"}]}]}}`, r.Host)
	case "GET /compute/os-keypairs/existing":
		_, _ = fmt.Fprintf(w, `{"keypair": {"name": "existing", "public_key": %q}}`, project)
	case "POST /compute/os-keypairs":
		o.mu.Lock()
		defer o.mu.Unlock()
		o.written = append(o.written, project)
		fallthrough
	case "GET /compute/os-keypairs/new":
		_, _ = io.WriteString(w, `{"keypair": {"name": "new", "public_key": "dummy"}}`)
	default:
		http.NotFound(w, r)
	}
}

func (o *openStackMock) takeWrites() (projects []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	projects, o.written = o.written, nil
	return projects
}

func TestReadsAndWritesGoToTheProjectThatCloudsYAMLNamesNow(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l, cloud := newLab(t, tools.OpenStack), &openStackMock{}
			url := l.startMock(cloud)
			// The provider takes the home from the user database, not from HOME, so the file is in the workspace.
			logInTo := func(w rig.Workspace, project string) {
				l.Write(w.Path("clouds.yaml"), fmt.Sprintf(`
clouds:
  c:
    auth: {auth_url: "%s/v3", user_id: dummy, password: dummy, project_id: %s}
`, url, project))
			}
			plain, shimmed := l.bothWays(cli, rig.Require(tools.OpenStack)+`
provider "openstack" { cloud = "c" }
data "openstack_compute_keypair_v2" "existing" { name = "existing" }
resource "openstack_compute_keypair_v2" "new" {
  name       = "new"
  public_key = "dummy"
}
output "project" { value = data.openstack_compute_keypair_v2.existing.public_key }`)

			for way, w := range map[string]rig.Workspace{"plain": copyOfWorkspace(plain), "shimmed": shimmed} {
				w = w.With("TF_INPUT=1")
				logInTo(w, "old")
				same(t, way+": project read at first", plannedOutput(w, "project"), "old")
				declined := w.Command("apply")
				declined.Stdin = strings.NewReader("no\n")
				l.Start(declined).Fail(`project = "old"`, "Apply cancelled")

				logInTo(w, "new")
				same(t, way+": project read", plannedOutput(w, "project"), "new")
				w.Must("apply", "-auto-approve")
				same(t, way+": projects written to", cloud.takeWrites(), []string{"new"})
				same(t, way+": project in the state", w.Output("project"), "new")
			}
		})
	}
}

func TestACARemovedFromTheCertificateDirectoryIsNoLongerTrusted(t *testing.T) {
	l := newLab(t, tools.HTTP)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "trusted") }))
	l.Cleanup(server.Close)
	authorities := l.NewWorkspace("", rig.Files{"ca.pem": certificatePEM(server.Certificate().Raw)})
	l.Env = append(l.Env, "SSL_CERT_DIR="+authorities.Dir)
	plain, _ := l.bothWays(tools.Terraform157, rig.Require(tools.HTTP)+fmt.Sprintf(`
data "http" "page" { url = %q }
output "page" { value = data.http.page.response_body }`, server.URL))
	// A process reads the authorities only once, so the test needs one that stays.
	d := l.OnDemand()
	shimmed := l.withSettings(plain.Shimmed(d), `provider "hashicorp/http" { private = false }`)
	same(t, "page", plannedOutput(shimmed, "page"), "trusted")
	plannedOutput(shimmed, "page")
	same(t, "sessions on a warm backend", d.Settle().Sessions.Hits, 1)

	authorities.Put(rig.Files{"ca.pem": ""})
	plain.Go("plan").Fail("certificate signed by unknown authority")
	shimmed.Go("plan").Fail("certificate signed by unknown authority")
}
