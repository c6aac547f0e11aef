package main

import (
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The other two large clouds. Their schemas are far smaller than AWS's, and so is the gain. Neither
// makes a plan: google's Configure calls an address that cannot be changed, and azurerm's login has no stand-in.

const googleConfig = `
provider "google" {
  project = "dummy"
}
resource "google_compute_network" "main" {
  name = "main"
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

func google(b *bench) { b.validating("google", tools.Google, googleConfig) }
func azure(b *bench)  { b.validating("azurerm", tools.AzureRM, azureConfig) }

// validating runs init and validate in a new checkout that has a lock file. The provider is in an unpacked mirror.
func (b *bench) validating(name string, provider tools.Tool, config string) {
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
				found["the validation"] = w.Must("validate").Stdout
			}}
		}
	}
	p := b.serve(b.NewDir("cache"), nil)
	job(p.shim)(untimed).work()
	b.wholeJob(b.race("init and validate of one "+name+" resource",
		way{name: plain, slow: true, prepare: job(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), prepare: job(p.shim)})[pooled], 3)
}
