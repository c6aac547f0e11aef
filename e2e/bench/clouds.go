package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The other two large clouds. Their schemas are far smaller than AWS's, and so is the gain.

// googleConfig takes the URL of the only endpoint that it calls.
const googleConfig = `
provider "google" {
  project                 = "dummy"
  access_token            = "dummy"
  compute_custom_endpoint = "%s/compute/v1/"
}
data "google_compute_network" "main" { name = "main" }
resource "google_compute_subnetwork" "main" {
  name          = "main"
  region        = "us-west1"
  network       = data.google_compute_network.main.name
  ip_cidr_range = "10.0.0.0/24"
}
`

const azureConfig = `
provider "azurerm" {
  features {}
}
resource "azurerm_resource_group" "main" {
  name     = "main"
  location = "westeurope"
}
`

func google(b *bench) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"name": "main"}`) }))
	b.Cleanup(api.Close)
	b.checkedOut("init, validate and plan, google", tools.Google, fmt.Sprintf(googleConfig, api.URL), "validate", "plan")
}

// azure makes no plan, since its login and its API have no stand-in on loopback.
func azure(b *bench) {
	b.checkedOut("init and validate, azurerm", tools.AzureRM, azureConfig, "validate")
}

// checkedOut runs init and some more commands in a new checkout that has a lock file. The provider is in an unpacked mirror.
func (b *bench) checkedOut(title string, provider tools.Tool, config string, commands ...string) {
	lab := rig.NewLab(b.T, b.shared.programs, provider).With("GCE_METADATA_HOST=127.0.0.1:9")
	files := rig.Files{"main.tf": rig.Require(provider) + config}
	first := lab.NewWorkspace(b.Tool(tools.Terraform), files)
	first.Must("init")
	files[lockFile] = b.Read(first.Path(lockFile))
	job := func(via route) func(int) turn {
		return func(int) turn {
			w, found := via(lab.NewWorkspace(first.CLI, files)), outcome{}
			return turn{outcome: func() outcome { return found }, work: func() {
				w.Must("init")
				for _, command := range commands {
					found[command] = w.Must(command).Stdout
				}
			}}
		}
	}
	p := b.serve(b.NewDir("cache"), nil)
	for range 3 { // the last finds the package copied, and leaves a warm backend
		job(p.shim)(untimed).work()
		b.newMeter(p.daemon.Pid()).settle()
	}
	b.wholeJob(b.race(title,
		way{name: plain, slow: true, prepare: job(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), prepare: job(p.shim)})[pooled], 3)
}
