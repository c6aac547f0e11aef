// Command bench measures single commands and runners' whole jobs, with the plain CLI and with tfpool.
// It fails if a run does, or if plans, states or lock files differ. It only marks a missed target.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

var (
	rounds    = flag.Int("rounds", 3, "timed turns of each way; the longest always take one")
	only      = flag.String("only", "", "a regular expression for the workloads to run")
	withPlain = flag.Bool("plain", true, "run the plain CLI too; false gives no ratios, and no comparison with its results")
	units     = flag.Int("units", 10, "Terragrunt's units")
	fleetSize = flag.Int("fleet", 200, "the fleet's provider blocks")
	chartPath = flag.String("chart", "docs/speed.svg", "where a whole run writes its chart")
)

type workload struct {
	name string
	run  func(*bench)
	// setUp stands under the titles of the workload's rows in the chart.
	setUp string
}

var workloads = []workload{
	{name: "plan", run: plans}, {name: "apply", run: applies}, {name: "no-profile", run: noProfile}, {name: "aliases", run: aliases},
	{"init", inits, "one VPC, AWS from a registry"},
	{"provider-terraform", providerTerraform, "one VPC, warm daemon"},
	{"atlantis", atlantis, "one VPC, lock file, plugin cache, warm daemon"},
	{"ci", ci, "one VPC, restored caches, no daemon"},
	{"terragrunt", terragrunt, "AWS, lock files, plugin cache, warm daemon"},
	{"upjet-aws", upjet, "one VPC, warm daemon"},
	{"upjet-null", upjetTiny, "one resource, warm daemon"},
	{"fleet", fleet, "AWS, one resource for each block"},
	{"modular", modularJob, "lock file, plugin cache, warm daemon"},
	{"google", google, "lock file, unpacked mirror, warm daemon"},
	{"azurerm", azure, "lock file, unpacked mirror, warm daemon"},
	{name: "relaying", run: relaying}, {name: "limits", run: limits},
	{name: "large-variables", run: variables.measure}, {name: "large-files", run: namedFiles.measure},
	{name: "large-blocks", run: resourceBlocks.measure}, {name: "large-modules", run: modules.measure},
	{name: "large-state", run: remoteState.measure}, {name: "large-pull", run: pulledState.measure},
}

func main() {
	flag.Parse()
	rig.Main(func(t rig.T, programs rig.Programs) {
		pattern, err := regexp.Compile(*only)
		if err != nil || min(*rounds, *units, *fleetSize) < 1 {
			t.Fatalf("-only must be a regular expression, and -rounds, -units and -fleet at least 1")
		}
		chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !pattern.MatchString(w.name) })
		if len(chosen) == 0 {
			t.Fatalf("-only matches no workload")
		}
		// A run's own proxy outlives its CLI, and a daemon its shim. Their CPU time goes to whoever reaps them.
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			t.Fatalf("cannot adopt orphans: %v", err)
		}

		shared := newFixtures(t, programs)
		var all results
		var failed []string
		for _, w := range chosen {
			began := time.Now()
			var found results
			ok := inScope(t, func(t rig.T) { w.run(newBench(t, shared, &found)) })
			fmt.Printf("\n## %s, in %s\n%s", w.name, time.Since(began).Round(time.Second), found.tables())
			for _, r := range found.headlines {
				r.setUp = w.setUp
			}
			all.add(found)
			if !ok {
				failed = append(failed, w.name)
			}
		}
		if len(chosen) > 1 {
			fmt.Printf("\n## All workloads\n%s", all.tables())
		}
		if len(failed) > 0 {
			t.Fatalf("failed: %q", failed)
		}
		if *only == "" && *withPlain {
			if err := os.WriteFile(*chartPath, []byte(chart(all.headlines)), 0o644); err != nil {
				t.Fatalf("%v", err)
			}
		}
	})
}
