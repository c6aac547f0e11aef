package main

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The workloads of many resources, aliases or directories.

//go:embed network.tf
var network string

func modules(b *bench) {
	for _, test := range []struct {
		name, region, resources string
		goal                    float64
	}{
		{"25 resources of 10 types", "eu-west-2", network, 15},
		{"200 resources", "eu-west-3", strings.Replace(rig.VPC, "{", "{\n  count = 200", 1), 1},
	} {
		d := b.serve(b.Lab)
		rows := b.race(test.name, b.threeWays(b.applied(tools.Terraform, d, awsConfig(b.moto, test.region, test.resources)), d, tools.AWS6, noChanges)...)
		b.atLeast(test.name+": times faster", rows[pooled].speedup(), test.goal)
		b.stopResidents()
	}
}

// aliases has no direct contender, since one process would mix them.
func aliases(b *bench) {
	config := []string{rig.Require(tools.AWS6)}
	for i := range 20 {
		config = append(config, b.moto.Provider(region, rig.DummyKeys, fmt.Sprintf("alias = \"a%d\"\n  default_tags { tags = { n = %[1]d } }", i))+
			fmt.Sprintf("resource \"aws_vpc\" \"a%d\" {\n  provider = aws.a%[1]d\n  cidr_block = \"10.0.0.0/16\"\n}\n", i))
	}
	d := b.serve(b.Lab, "--max-backends=4")
	w := b.NewWorkspace(b.Tool(tools.Terraform), rig.Files{"main.tf": strings.Join(config, "")})
	w.Must("init")
	cold := running(pooled+", the first run", w.Shimmed(d), []string{"plan", "-out=cold"}, d.Pid())
	warm := running(pooled, w.Shimmed(d), []string{"plan", "-out=warm"}, d.Pid())
	cold.repeats, warm.repeats = 1, 1
	const workload = "20 aliases, max-backends 4"
	rows := b.raceOnce(workload, running(plain, w, []string{"plan", "-out=plain"}), cold, warm)
	show := func(file string) string { return b.Canonical(w.Shimmed(d).Must("show", "-json", file).Stdout) }
	if want := show("plain"); show("cold") != want || show("warm") != want {
		b.Fatalf("the plans differ")
	}
	b.atLeast(workload+": times faster", rows[pooled].speedup(), 1)
	b.atLeast(workload+": times less memory", float64(rows[plain].peak)/float64(rows[pooled].peak), 3)
}

// inEach runs commands in every workspace, some at once. The unit is a workspace.
func inEach(name string, workspaces []rig.Workspace, atOnce int, commands [][]string, residents ...int) contender {
	return contender{name: name, residents: residents, once: func(m *meter) (times []time.Duration) {
		var group errgroup.Group
		var mu sync.Mutex
		group.SetLimit(atOnce)
		for _, w := range workspaces {
			group.Go(func() error {
				var took time.Duration
				for _, args := range commands {
					took += m.run(w, args...)
				}
				mu.Lock()
				defer mu.Unlock()
				times = append(times, took)
				return nil
			})
		}
		_ = group.Wait()
		return times
	}}
}

// fleet gives the slow contenders one wave of eight directories: a hundred would take them an hour.
func fleet(b *bench) {
	const atOnce = 8
	reconcile := [][]string{
		{"apply", "-refresh-only", "-auto-approve", "-json", "-lock=false"}, {"plan", "-refresh=false", "-json", "-lock=false", "-detailed-exitcode"},
	}
	d := b.serve(b.Lab)
	var models []rig.Workspace
	var variables []string
	var providers []int
	for _, region := range []string{"us-east-2", "us-west-2", "eu-west-1", "eu-central-1"} {
		models = append(models, b.applied(tools.Terraform157, d, awsConfig(b.moto, region, rig.VPC)))
		variable, pid := b.launch(tools.AWS6.Source(), b.Tool(tools.AWS6))
		variables, providers = append(variables, variable), append(providers, pid)
	}
	shimmed, made := models[0].Shimmed(d), 0
	directories := func(count int, way func(w rig.Workspace, model int) rig.Workspace) (workspaces []rig.Workspace) {
		for i := range count {
			w := sibling(models[i%len(models)])
			made++ // no two have the same resource to validate
			w.Put(rig.Files{"main_override.tf": fmt.Sprintf("resource \"aws_vpc\" \"main\" {\n tags = { n = %d }\n lifecycle { ignore_changes = [tags, tags_all] }\n}", made)})
			workspaces = append(workspaces, way(w, i%len(models)))
		}
		return workspaces
	}
	throughShim := func(w rig.Workspace, _ int) rig.Workspace {
		w.CLI, w.Env = shimmed.CLI, shimmed.Env
		return w
	}
	inEach(pooled, directories(len(models), throughShim), 1, reconcile).once(contender{}.newMeter())

	const workload = "A reconcile in a fleet, 8 at once"
	rows := b.raceOnce(workload,
		inEach(plain, directories(atOnce, func(w rig.Workspace, _ int) rig.Workspace { return w }), atOnce, reconcile),
		inEach(direct, directories(atOnce, func(w rig.Workspace, model int) rig.Workspace { return w.With(variables[model]) }), atOnce, reconcile, providers...),
		inEach(pooled, directories(100, throughShim), atOnce, reconcile, d.Pid()),
		inEach("tfpool, 1,000 directories", directories(1000, throughShim), atOnce, reconcile, d.Pid()))
	hundred, thousand := rows[pooled], rows["tfpool, 1,000 directories"]
	b.atLeast("Fleet: times the reconciles for each CPU second", rows[plain].cpuEach()/hundred.cpuEach(), 40)
	b.atLeast("Fleet: times less memory", float64(rows[plain].peak)/float64(hundred.peak), 5)
	b.atMost("Ten times the fleet: per cent more time for each reconcile", 100*(thousand.median()/hundred.median()-1), 15)
	b.atMost("Ten times the fleet: per cent more memory", 100*(float64(thousand.peak)/float64(hundred.peak)-1), 15)
}
