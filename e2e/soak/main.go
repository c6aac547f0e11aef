// Command soak makes many runs of a leaking provider through one daemon. With
// -faults, it harms their processes at random instead.
package main

import (
	"flag"
	"os"

	"github.com/tfpool/tfpool/e2e/internal/load"
	"github.com/tfpool/tfpool/e2e/internal/rig"
)

func main() {
	runs := flag.Int("runs", 10000, "runs of the soak")
	faults := flag.Int("faults", 0, "faults to inject")
	seed := flag.Uint64("seed", 1, "seed of the faults")
	flag.Parse()
	rig.Main(func(t rig.T, programs rig.Programs) {
		if lab := rig.NewLab(t, programs); *faults > 0 {
			load.Chaos(lab, *faults, *seed, os.Stdout)
		} else {
			load.Soak(lab, max(*runs, 1), 384<<20, os.Stdout)
		}
	})
}
