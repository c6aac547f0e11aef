package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The large inputs. Their provider is null: it starts at once and has next to no
// schema, so tfpool has little to save, and whatever it adds shows.

const (
	usualBlocks = 300
	megabyte    = 1_000_000
)

var (
	variables      = largeInput{title: "%d and %d variables, with 300 resource blocks", usual: 140, command: "plan", fill: fillVariables}
	namedFiles     = largeInput{title: "%d and %d named files of 1 MB", usual: 100, command: "validate", fill: fillNamedFiles}
	resourceBlocks = largeInput{title: "%d and %d resource blocks", usual: usualBlocks, command: "plan", long: true, fill: fillBlocks}
	modules        = largeInput{title: "%d and %d modules", usual: 30, command: "plan", fill: fillModules}
	remoteState    = largeInput{title: "%d and %d MB of remote state", usual: 10, command: "plan -refresh=false", long: true, fill: fillRemoteState}
	// pulledState has a schema that is worth trimming, for which tfpool must read the state too, but that saves far less than AWS's.
	// With a target the CLI does little but read the state, so a second reading shows most.
	pulledState = largeInput{
		title: "%d and %d MB of remote state, with the Kubernetes provider and one target", usual: 10, long: true,
		command: "plan -target=null_resource.new", besides: []tools.Tool{tools.Kubernetes}, fill: fillRemoteState,
	}
)

func fillBlocks(_ *bench, w rig.Workspace, count int) rig.Workspace {
	var blocks strings.Builder
	for i := range count {
		fmt.Fprintf(&blocks, "resource \"null_resource\" \"r%d\" {\n  triggers = { name = \"r%[1]d\", turn = local.turn }\n}\n", i)
	}
	w.Put(rig.Files{"main.tf": blocks.String()})
	return w
}

// fillVariables adds the seven variables that Kubernetes gives a pod for each service.
func fillVariables(b *bench, w rig.Workspace, count int) rig.Workspace {
	var env []string
	for i := 0; len(env) < count; i++ {
		host := fmt.Sprint("127.1.0.", i)
		for _, link := range []string{
			"SERVICE_HOST=" + host, "SERVICE_PORT=80", "PORT=tcp://" + host + ":80", "PORT_80_TCP=tcp://" + host + ":80",
			"PORT_80_TCP_PROTO=tcp", "PORT_80_TCP_PORT=80", "PORT_80_TCP_ADDR=" + host,
		} {
			env = append(env, fmt.Sprintf("APP%d_%s", i, link))
		}
	}
	return fillBlocks(b, w, usualBlocks).With(env...)
}

func fillNamedFiles(b *bench, w rig.Workspace, count int) rig.Workspace {
	for i := range count {
		name := fmt.Sprintf("site/page%d.html", i)
		w.Put(rig.Files{name: rand.Text()})
		b.Check(os.Truncate(w.Path(name), megabyte)) // the rest is a hole, which spares the disk
	}
	w.Put(rig.Files{"main.tf": `resource "null_resource" "site" {
  triggers = { for f in fileset(".", "site/**") : f => local.turn }
}`})
	return w
}

// fillModules gives each module a directory and a text of its own, so that each must be parsed.
func fillModules(_ *bench, w rig.Workspace, count int) rig.Workspace {
	var calls strings.Builder
	for i := range count {
		fmt.Fprintf(&calls, "module \"m%d\" {\n  source = \"./modules/m%[1]d\"\n  turn   = local.turn\n}\n", i)
		w.Put(rig.Files{fmt.Sprintf("modules/m%d/main.tf", i): rig.Require(tools.Null) + fmt.Sprintf(`
variable "turn" {}
resource "null_resource" "main" {
  triggers = { name = "m%d", turn = var.turn }
}
output "id" { value = null_resource.main.id }
`, i)})
	}
	w.Put(rig.Files{"main.tf": calls.String()})
	w.Must("get")
	return w
}

// fillRemoteState serves a state over HTTP from this process, whose CPU is not counted. Its
// resources have 100 kB each and do not change. The plan adds one more.
func fillRemoteState(b *bench, w rig.Workspace, megabytes int) rig.Workspace {
	const each = 100_000
	count, document := megabytes*megabyte/each, strings.Repeat("some text ", each/len("some text "))
	instances := make([]string, count)
	for i := range instances {
		instances[i] = fmt.Sprintf(`{"index_key": %d, "schema_version": 0, "attributes": {"id": "%[1]d", "triggers": {"document": %q}}}`, i, document)
	}
	state := `{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "bench", "outputs": {}, "resources": [{
  "mode": "managed", "type": "null_resource", "name": "old", "provider": "provider[\"registry.terraform.io/hashicorp/null\"]",
  "instances": [` + strings.Join(instances, ",\n") + `]}]}`

	var initialised atomic.Bool // init has no need of the state, and would be slow to read it
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		if initialised.Load() {
			_, _ = io.WriteString(response, state)
		}
	}))
	b.Cleanup(server.Close)
	w.Put(rig.Files{"document.txt": document, "main.tf": fmt.Sprintf(`
terraform {
  backend "http" { address = %q }
}
locals { document = file("document.txt") }
resource "null_resource" "old" {
  count    = %d
  triggers = { document = local.document }
}
resource "null_resource" "new" {
  triggers = { turn = local.turn }
}
`, server.URL, count)})
	w.Must("init")
	initialised.Store(true)
	return w
}
