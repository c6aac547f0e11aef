// Command soak makes many runs of a leaking provider through one daemon. With
// -faults, it harms their processes at random instead. With -rounds, it
// compares random sequences of commands with the plain CLIs' instead.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/tfpool/tfpool/e2e/internal/differential"
	"github.com/tfpool/tfpool/e2e/internal/load"
	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func main() {
	runs := flag.Int("runs", 30000, "runs of the soak")
	faults := flag.Int("faults", 0, "faults to inject")
	rounds := flag.Int("rounds", 0, "rounds of commands to compare, for each CLI and sort of provider")
	seed := flag.Uint64("seed", 1, "seed of the faults or the commands")
	flag.Parse()
	rig.Main(func(t rig.T, programs rig.Programs) {
		switch {
		case *rounds > 0:
			for _, trial := range differential.Trials(*seed, *rounds) {
				fmt.Printf("%v: %v\n", trial, trial.Run(rig.NewLab(t, programs)))
			}
		case *faults > 0:
			load.Chaos(rig.NewLab(t, programs), *faults, *seed, os.Stdout)
		default:
			load.Soak(rig.NewLab(t, programs), max(*runs, 1), 384<<20, os.Stdout)
		}
	})
}
