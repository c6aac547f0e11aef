// Command bench times a warm no-change plan of one VPC, plain and pooled, side
// by side. It fails if a target is missed or the plans differ.
package main

import (
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const (
	pooledPerRound = 5
	idleWait       = 6 * time.Second
	idleTargetMiB  = 60
)

var targets = []struct {
	cli   tools.Tool
	ratio float64
}{{tools.Terraform, 35}, {tools.Terraform157, 60}, {tools.OpenTofu, 35}}

var rounds = flag.Int("rounds", 5, "plain plans for each CLI, each followed by five pooled ones")

func main() {
	flag.Parse()
	rig.Main(bench)
}

func bench(t rig.T, programs rig.Programs) {
	if *rounds < 1 {
		t.Fatalf("-rounds must be at least 1")
	}
	lab := rig.NewLab(t, programs, tools.AWS6)
	config := rig.Require(tools.AWS6) + lab.StartMoto().Provider("us-west-1", rig.DummyKeys) + rig.VPC
	daemon := lab.Serve(lab.Provider(tools.AWS6))

	fmt.Printf("No-change plan of one aws_vpc, %v: median (fastest to slowest)\n", tools.AWS6)
	for _, target := range targets {
		plain := lab.NewWorkspace(lab.Tool(target.cli), rig.Files{"main.tf": config})
		pooled := plain.Through(daemon)
		plain.Must("init")
		pooled.Must("apply", "-auto-approve")
		if savedPlan(plain) != savedPlan(pooled) { // also warms both
			t.Fatalf("the plans of %v differ", target.cli)
		}

		var plainTimes, pooledTimes []time.Duration
		fmt.Printf("%-18v", target.cli)
		for range *rounds {
			plainTimes = append(plainTimes, plain.Must("plan", "-detailed-exitcode").Elapsed)
			for range pooledPerRound {
				pooledTimes = append(pooledTimes, pooled.Must("plan", "-detailed-exitcode").Elapsed)
			}
			fmt.Print(".")
		}
		ratio := median(plainTimes).Seconds() / median(pooledTimes).Seconds()
		fmt.Printf("  plain %s  pooled %s  %.0f times faster (target %.0f)\n", spread(plainTimes), spread(pooledTimes), ratio, target.ratio)
		if ratio < target.ratio {
			t.Errorf("%v misses its target", target.cli)
		}
	}

	time.Sleep(idleWait)
	proc, err := procfs.NewProc(daemon.Pid())
	lab.Check(err)
	status, err := proc.NewStatus()
	lab.Check(err)
	fmt.Printf("Idle daemon: %d MiB of its own, %d MiB with its mapped program (target %d)\n", status.RssAnon>>20, status.VmRSS>>20, idleTargetMiB)
	if status.RssAnon>>20 >= idleTargetMiB {
		t.Errorf("the idle daemon misses its target")
	}
}

func savedPlan(w rig.Workspace) string {
	w.Must("plan", "-out=saved")
	return w.Canonical(w.Must("show", "-json", "saved").Stdout)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("%.3f s (%.3f to %.3f)", median(times).Seconds(), slices.Min(times).Seconds(), slices.Max(times).Seconds())
}
