package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/proxy"
)

// largeSchema makes the test provider's schema worth a pull.
const largeSchema = "TEST_PROVIDER_LARGE_SCHEMA=1"

// stateServer is an http backend with a lock.
type stateServer struct {
	mu     sync.Mutex
	state  []byte
	locked bool
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Method {
	case http.MethodPost:
		s.state, _ = io.ReadAll(r.Body)
	case "LOCK", "UNLOCK":
		if s.locked && r.Method == "LOCK" {
			w.WriteHeader(http.StatusLocked)
		}
		s.locked = r.Method == "LOCK"
	default:
		_, _ = w.Write(s.state)
	}
}

func (l lab) httpBackend() string {
	server := httptest.NewServer(&stateServer{})
	l.Cleanup(server.Close)
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n address = %q\n lock_address = %[1]q\n unlock_address = %[1]q\n}\n}", server.URL)
}

func TestATypeOnlyInARemoteStateSurvivesTrimming(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d := l.OnDemand()
			for name, backend := range map[string]string{"http": l.httpBackend(), "s3": l.StartMoto().S3Backend(l.Lab, cli, "states")} {
				w := l.NewWorkspace(l.Tool(cli), rig.Files{
					"versions.tf": rig.RequireTest(6) + backend, "main.tf": thing("test_old_thing", "a", ""),
				}).Shimmed(d).With(largeSchema)
				w.Must("init")
				w.Must("apply", "-auto-approve")
				if name == "s3" {
					w.Must("workspace", "new", "staging")
					w.Put(rig.Files{"main.tf": thing("test_thing", "a", "") + thing("test_thing", "b", "")})
					w.Must("apply", "-auto-approve")
				}
				w.Put(rig.Files{"main.tf": ""})
				if name == "s3" {
					contains(t, w.Must("plan").Text(), "test_thing.b", "2 to destroy")
				}
				w = w.With("TF_WORKSPACE=default")
				contains(t, w.Must("plan").Text(), "test_old_thing.a", "1 to destroy")
				contains(t, w.Must("plan", "-state=elsewhere.json").Text(), "1 to destroy")
			}
			same(t, "whole schemas", d.Status().Schemas.Reasons, []proxy.WholeSchema{})
			differ(t, "trimmed schemas", d.Status().Schemas.Trimmed, 0)
		})
	}
}

func TestARemoteStateThatIsNotPulledGetsTheWholeSchema(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, thing("test_old_thing", "a", ""))
	w.Put(rig.Files{"backend.tf": l.httpBackend()})
	w.Must("init")
	w.Must("apply", "-auto-approve")
	w.Put(rig.Files{"main.tf": ""})
	contains(t, w.Must("plan").Text(), "1 to destroy")
	contains(t, d.Command("status").Succeed().Stdout, "a schema this small")

	w.CLI = filepath.Join(l.Home, "cli")
	l.Start(exec.Command("cp", l.Tool(tools.Terraform), w.CLI)).Succeed()
	contains(t, w.With(largeSchema).Must("plan").Text(), "1 to destroy")
}

func TestALargeRemoteStateIsNotFetchedAgain(t *testing.T) {
	l := newLab(t)
	d, states := l.servePortable(), &stateServer{}
	server := httptest.NewServer(states)
	l.Cleanup(server.Close)
	w := l.workspace(d, thing("test_thing", "a", "")).With(largeSchema)
	w.Put(rig.Files{"backend.tf": fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}", server.URL)})
	w.Must("init")
	wholeSchemasWith := func(size int) []proxy.WholeSchema {
		states.mu.Lock()
		states.state = fmt.Appendf(nil, `{"version": 4, "lineage": "a", "outputs": {"a": {"type": "string", "sensitive": true, "value": %q}}, "resources": []}`,
			strings.Repeat("x", size))
		states.mu.Unlock()
		contains(t, w.Must("plan").Text(), "1 to add")
		return d.Settle().Schemas.Reasons
	}
	same(t, "whole schemas with a small state", wholeSchemasWith(300<<10), []proxy.WholeSchema{})
	contains(t, fmt.Sprint(wholeSchemasWith(4<<20)), "so large that fetching it again")
}

func TestAStateIsPulledWithTheRunsVariables(t *testing.T) {
	l := newLab(t)
	d, server := l.OnDemand(), httptest.NewServer(&stateServer{})
	l.Cleanup(server.Close)
	const variables = "variable \"address\" {}\nvariable \"note\" {}\n"
	for cli, address := range map[string]string{l.Tool(tools.OpenTofu): "var.address", l.Tool(tools.Terraform157): strconv.Quote(server.URL)} {
		w := l.NewWorkspace(cli, rig.Files{
			"main.tf":  rig.RequireTest(6) + variables + "terraform {\nbackend \"http\" { address = " + address + " }\n}\n" + `data "test_process" "p" {}`,
			"a b.vars": "address = " + strconv.Quote(server.URL),
		}).Shimmed(d).With(largeSchema)
		w.Must("init", "-var-file=a b.vars")
		w.Must("plan", "-var-file", "a b.vars", "-var", `note=it's "$HOME" \ `)
	}
	same(t, "whole schemas", d.Settle().Schemas.Reasons, []proxy.WholeSchema{})
}
