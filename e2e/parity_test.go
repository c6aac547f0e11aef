package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// pair runs each step in two equal workspaces, plain and pooled.
type pair struct {
	lab
	plain, pooled rig.Workspace
}

// newPair has its pooled side go through the shim, with a settings file unless the text is empty.
func (l lab) newPair(cli tools.Tool, d *rig.Daemon, settings string, files rig.Files) pair {
	p := pair{l, l.NewWorkspace(l.Tool(cli), files), l.withSettings(l.NewWorkspace(l.Tool(cli), files).Shimmed(d), settings)}
	p.init()
	return p
}

func (p pair) init() { atOnce([]rig.Workspace{p.plain, p.pooled}, "init") }

func (p pair) put(files rig.Files) {
	p.plain.Put(files)
	p.pooled.Put(files)
}

var progress = regexp.MustCompile(`(?m) after \d+s|^.*Still .*$`)

// lines drops timings, the directory, and the order in which parallel work finished.
func lines(w rig.Workspace, result rig.Result) []string {
	all := strings.Split(progress.ReplaceAllString(strings.ReplaceAll(result.Stdout+result.Stderr, w.Dir, ""), ""), "\n")
	return slices.Sorted(slices.Values(slices.DeleteFunc(all, func(line string) bool { return line == "" })))
}

// run compares the exit code and the output, and returns the pooled result.
func (p pair) run(code int, args ...string) rig.Result {
	p.t.Helper()
	plainJob, pooledJob := p.plain.Go(args...), p.pooled.Go(args...)
	plain, pooled := plainJob.Wait(), pooledJob.Wait()
	if plain.Code != code || pooled.Code != code {
		p.t.Fatalf("want exit code %d\nplain: %v\npooled: %v", code, plain, pooled)
	}
	same(p.t, fmt.Sprint("output of ", args), lines(p.pooled, pooled), lines(p.plain, plain))
	return pooled
}

// change compares a saved plan, its apply, and the state that results.
func (p pair) change(planFlags ...string) rig.Result {
	p.t.Helper()
	p.run(2, append([]string{"plan", "-detailed-exitcode", "-out=saved"}, planFlags...)...)
	show := func(w rig.Workspace) string { return w.Canonical(w.Must("show", "-json", "saved").Stdout) }
	same(p.t, "saved plan", show(p.pooled), show(p.plain))
	defer p.compareStates()
	return p.run(0, "apply", "saved")
}

func (p pair) compareStates() {
	p.t.Helper()
	state := func(w rig.Workspace) string { return w.Canonical(w.Read(w.Path("terraform.tfstate"))) }
	same(p.t, "state", state(p.pooled), state(p.plain))
}

func thing(kind, name, arguments string) string {
	return fmt.Sprintf("resource %q %q {\n  name = %[2]q\n  %s\n}\n", kind, name, arguments)
}

func TestResultsEqualThePlainCLIs(t *testing.T) {
	t.Parallel()
	type route struct {
		cli      tools.Tool
		protocol int
		noShim   bool
	}
	routes := []route{{tools.Terraform157, 5, true}, {tools.Terraform, 6, true}}
	for _, cli := range clis {
		routes = append(routes, route{cli, 5, false}, route{cli, 6, false})
	}
	for _, r := range sample(routes, 0, 5) {
		t.Run(fmt.Sprintf("%v, protocol %d, no shim %t", r.cli, r.protocol, r.noShim), func(t *testing.T) {
			l, cli, settings := newLab(t), r.cli, ""
			if r.protocol == 6 { // so that both shared and private backends are compared
				settings = portableTest
			}
			files := rig.Files{"versions.tf": rig.RequireTest(r.protocol) + `
provider "test" {
  label   = "mine"
  warning = "A warning from Configure"
}
`}
			d := l.OnDemand()
			p := l.newPair(cli, d, settings, files)
			if r.noShim {
				d = l.Serve(testProviderFlag(r.protocol), l.settings(settings))
				p.pooled = l.NewWorkspace(l.Tool(cli), files).Through(d)
			}
			compareLifeCycle(p)
			if cli.Version != tools.Terraform157.Version {
				compareNewerFeatures(p)
			}
			if cli.Version == tools.Terraform.Version {
				compareStreams(p)
			}
			p.run(0, "destroy", "-auto-approve")
			p.compareStates()

			for _, whole := range d.Status().Schemas.Reasons {
				if !regexp.MustCompile(`providers schema|an import|test_thong`).MatchString(whole.Reason) {
					t.Errorf("a schema was not trimmed: %s", whole.Reason)
				}
			}
		})
	}
}

func compareLifeCycle(p pair) {
	// The CLI checks the advertised Pid each second, so one call outlasts that.
	p.put(rig.Files{"a.tf": thing("test_thing", "a", `script = "sleep 3200ms\nflood"`), "old.tf": thing("test_old_thing", "old", "")})
	contains(p.t, p.run(0, "apply", "-auto-approve").Text(), "2 added", "A warning from Configure")
	p.compareStates()
	contains(p.t, p.run(0, "plan", "-detailed-exitcode").Text(), "A warning from Configure")

	p.put(rig.Files{"a.tf": thing("test_thing", "a", `value = "changed"`)})
	contains(p.t, p.change().Text(), "1 changed")

	p.put(rig.Files{"old.tf": ""}) // its type is now in the state alone
	p.run(0, "show")
	contains(p.t, p.change().Text(), "1 destroyed")

	p.put(rig.Files{"b.tf": thing("test_thing", "b", "")})
	p.run(0, "import", "test_thing.b", "b")
	p.put(rig.Files{
		"c.tf": thing("test_thing", "c", "") + "import {\n  to = test_thing.c\n  id = \"c\"\n}\n",
		"a.tf": thing("test_thing", "renamed", "") + "moved {\n  from = test_thing.a\n  to = test_thing.renamed\n}\n",
	})
	contains(p.t, p.change().Text(), "1 imported, 0 added")

	contains(p.t, p.run(0, "providers", "schema", "-json").Stdout, "test_old_thing", "test_process")

	p.put(rig.Files{"bad.tf": "/* new */ " + strings.TrimSpace(thing("test_thong", "typo", ""))})
	contains(p.t, p.run(1, "plan").Text(), `Did you mean "test_thing"?`)
	p.put(rig.Files{"bad.tf": thing("test_thing", "bad", `script = "sh exit 3"`)})
	contains(p.t, p.run(1, "apply", "-auto-approve").Text(), "exit status 3")
	p.compareStates()
	p.put(rig.Files{"bad.tf": ""})
	p.change()
}

// compareNewerFeatures covers what Terraform 1.5.7 does not have.
func compareNewerFeatures(p pair) {
	p.put(rig.Files{"old.tf": thing("test_old_thing", "d", ""), "newer.tf": `
output "shouted" { value = provider::test::shout("quiet") }
ephemeral "test_token" "t" {}
provider "test" {
  alias = "second"
  label = ephemeral.test_token.t.value
}
` + thing("test_thing", "e", "provider = test.second")})
	contains(p.t, p.run(0, "apply", "-auto-approve").Text(), `shouted = "QUIET"`, "ephemeral.test_token.t: Clos")
	p.compareStates()
	contains(p.t, p.pooled.Read(p.pooled.Path("terraform.tfstate")), "token of mine")

	p.put(rig.Files{"old.tf": thing("test_thing", "d", "") + "moved {\n  from = test_old_thing.d\n  to = test_thing.d\n}\n"})
	contains(p.t, p.run(0, "apply", "-auto-approve").Text(), "0 added", "0 destroyed")
	p.compareStates()

	p.put(rig.Files{
		"tests/setup/main.tf": p.plain.Read(p.plain.Path("versions.tf")) + thing("test_old_thing", "only_here", ""),
		"tests/main.tftest.hcl": `
run "setup" {
  module { source = "./tests/setup" }
  assert {
    condition     = test_old_thing.only_here.label == "mine"
    error_message = "another label"
  }
}
run "failing" {
  module { source = "./tests/setup" }
  command = plan
  assert {
    condition     = test_old_thing.only_here.name == "other"
    error_message = "as intended"
  }
}`, "old.tf": ""})
	p.init()
	contains(p.t, p.run(1, "test").Text(), "1 passed, 1 failed", "as intended")
}

// compareStreams covers the server streams, which only Terraform calls.
func compareStreams(p pair) {
	p.put(rig.Files{"action.tf": `action "test_announce" "a" {}`, "things.tfquery.hcl": "list \"test_thing\" \"all\" {\n  provider = test\n}\n"})
	contains(p.t, p.run(0, "apply", "-auto-approve", "-invoke=action.test_announce.a").Text(), "hello from mine", "goodbye from mine")
	contains(p.t, p.run(0, "query").Text(), "one of mine", "three of mine")
}

// restAPI keeps objects by path, for the restapi provider.
func restAPI(t *testing.T) string {
	var objects sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			objects.Store(strings.TrimSuffix(r.URL.Path, "/1")+"/1", body)
		} else if stored, ok := objects.Load(r.URL.Path); ok {
			body, _ = stored.([]byte)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRealProvidersEqualThePlainCLIs(t *testing.T) {
	t.Parallel()
	providers := []tools.Tool{tools.RestAPI, tools.Random, tools.Time, tools.TLS, tools.Null}
	for _, cli := range sample(clis, 2) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, providers...)
			d := l.OnDemand()
			p := l.newPair(cli, d, `provider "hashicorp/restapi" {}`, rig.Files{"versions.tf": rig.Require(providers...) + `provider "restapi" {}`, "main.tf": `
resource "restapi_object" "o" {
  path = "/objects"
  data = jsonencode({ id = "1", number = random_integer.n.result })
}
resource "random_integer" "n" {
  min  = 1
  max  = 1000
  seed = "fixed"
}
resource "time_offset" "t" {
  base_rfc3339 = "2020-01-01T00:00:00Z"
  offset_days  = 1
}`})
			p.plain, p.pooled = p.plain.With("REST_API_URI="+restAPI(t)), p.pooled.With("REST_API_URI="+restAPI(t))
			p.change()
			p.run(0, "plan", "-detailed-exitcode")
			p.run(0, "providers", "schema", "-json")
			protocols := map[string]int{}
			for _, provider := range d.Status().Providers {
				protocols[provider.Source] = provider.Protocol
			}
			same(t, "protocols", protocols, map[string]int{"hashicorp/restapi": 6, "hashicorp/random": 5, "hashicorp/time": 5, "hashicorp/tls": 5, "hashicorp/null": 5})
			if cli.Version != tools.Terraform157.Version {
				p.put(rig.Files{"newer.tf": `
output "year" { value = provider::time::rfc3339_parse(time_offset.t.rfc3339).year }
ephemeral "random_password" "p" { length = 12 }`})
				contains(t, p.run(0, "apply", "-auto-approve").Text(), "year = 2020")
				p.put(rig.Files{"newer.tf": ""})
			}
			// Their results are random, so only their plans can be compared.
			p.put(rig.Files{"main.tf": `
resource "null_resource" "n" {}
resource "tls_private_key" "k" { algorithm = "ED25519" }`})
			contains(t, p.run(2, "plan", "-detailed-exitcode").Text(), "2 to add, 0 to change, 3 to destroy")
			p.change("-destroy")
		})
	}
}

func TestTheAWSProviderEqualsThePlainCLI(t *testing.T) {
	l := newLab(t, aws())
	d := l.OnDemand()
	plain := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{
		"main.tf": rig.Require(aws()) + l.StartMoto().Provider("us-west-1", rig.DummyKeys) + rig.VPC,
		"gone.tf": "resource \"aws_internet_gateway\" \"gone\" {}\ndata \"aws_availability_zones\" \"gone\" {}",
	})
	pooled := plain.Shimmed(d)
	pooled.Must("init")
	pooled.Must("apply", "-auto-approve")
	plain.Put(rig.Files{"gone.tf": "", "new.tf": `
resource "aws_subnet" "new" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}`})
	if aws().Version != tools.AWS4.Version {
		plain.Put(rig.Files{"function.tf": `output "account" { value = provider::aws::arn_parse(aws_vpc.main.arn).account_id }`})
	}

	pooled.Must("plan", "-out=pooled")
	plain.Must("plan", "-out=plain")
	same(t, "saved plan", l.Canonical(pooled.Must("show", "-json", "pooled").Stdout), l.Canonical(pooled.Must("show", "-json", "plain").Stdout))
	contains(t, pooled.Must("apply", "plain").Text(), "1 added, 0 changed, 1 destroyed")
	same(t, "whole schemas", d.Status().Schemas.Whole, 0)
}
