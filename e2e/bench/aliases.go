package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// aliases plans and applies two dependent resources for each of many provider configurations. The test provider
// starts at once and has a small schema, so tfpool has little to save, and whatever it adds shows.
func aliases(b *bench) {
	vouching := filepath.Join(b.Root, "vouching.hcl")
	b.Write(vouching, `provider "tfpool/test" { portable = true }`)
	for _, cli := range []tools.Tool{tools.Terraform157, tools.Terraform, tools.OpenTofu} {
		for _, count := range []int{6, 60} {
			w := b.NewWorkspace(b.Tool(cli), rig.Files{"versions.tf": rig.RequireTest(6), "main.tf": rig.Layers(cli, count, os.DevNull)})
			w.Must("init")
			job := func(via route) func(int) turn {
				return func(int) turn {
					b.remove(w.Path(stateFile))
					routed := via(w)
					return turn{outcome: func() outcome { return b.filesOf(w) }, work: func() {
						routed.Must("apply", "-auto-approve")
						routed.Must("plan", "-detailed-exitcode")
					}}
				}
			}
			bare, vouched := b.serve(b.NewDir("cache"), nil), b.serve(b.NewDir("cache"), nil, "--config="+vouching)
			ways := []way{
				{name: plain, slow: true, prepare: job(unchanged)},
				{name: "no profile", slow: true, resident: bare.daemon.Pid(), prepare: job(bare.shim)},
				{name: "a profile", slow: true, resident: vouched.daemon.Pid(), prepare: job(vouched.shim)},
			}
			rows := b.race(fmt.Sprintf("Apply and plan, %d aliases, %s", count, cli.Name()), ways...)
			for _, w := range ways[1:] {
				b.noWorse(rows[w.name])
			}
		}
	}
}
