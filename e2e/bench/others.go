package main

import (
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The workloads of other providers than AWS.

func validates(b *bench) {
	for _, test := range []struct {
		provider tools.Tool
		config   string
	}{
		{tools.Google, `resource "google_compute_network" "main" { name = "main" }`},
		{tools.AzureRM, "provider \"azurerm\" {\n features {}\n}\nresource \"azurerm_resource_group\" \"main\" {\n name = \"main\"\n location = \"westeurope\"\n}"},
	} {
		w := b.NewWorkspace(b.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(test.provider) + test.config})
		w.Must("init")
		b.neverSlower(b.race("validate, "+test.provider.Source(), b.threeWays(w, b.serve(b.Lab), test.provider, []string{"validate"})...))
	}
}

func smallProviders(b *bench) {
	d := b.serve(b.Lab)
	random := b.applied(tools.Terraform, d, rig.Files{"main.tf": rig.Require(tools.Random) + `resource "random_pet" "main" {}`})
	b.neverSlower(b.race("random alone", b.threeWays(random, d, tools.Random, noChanges)...))

	// No two of these directories share a backend, and one directly reattached process would stand in the wrong one.
	for _, test := range []struct{ name, config string }{
		{"local", rig.Require(tools.Local) + "resource \"local_file\" \"main\" {\n filename = \"made\"\n content = \"text\"\n}"},
		{"No profile", rig.RequireTest(6) + `resource "test_thing" "main" { name = "main" }`},
	} {
		d := b.serve(b.Lab)
		model := b.applied(tools.Terraform, d, rig.Files{"main.tf": test.config})
		shimmed := model.Shimmed(d)
		b.checkPlans(shimmed, model)
		var plains, pooleds []rig.Workspace
		for range 100 {
			w := sibling(model)
			shimmed.Dir = w.Dir
			plains, pooleds = append(plains, w), append(pooleds, shimmed)
		}
		commands := [][]string{noChanges}
		b.neverSlower(b.raceOnce(test.name+", 100 directories", inEach(plain, plains, 1, commands), inEach(pooled, pooleds, 1, commands, d.Pid())))
	}
}

func (b *bench) neverSlower(rows map[string]*row) {
	b.atLeast(rows[pooled].workload+": times faster", rows[pooled].speedup(), 1)
	b.stopResidents()
}
