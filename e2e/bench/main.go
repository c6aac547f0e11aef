// Command bench measures the plain CLI, a directly reattached provider and
// tfpool side by side. It fails if a run does, or if the plans that it
// compares differ. It only marks a missed target.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

var (
	rounds    = flag.Int("rounds", 3, "timed turns of each contender")
	only      = flag.String("only", "", "a regular expression for the workloads to run")
	chartPath = flag.String("chart", "docs/speed.svg", "where a whole run writes its chart")
)

var workloads = []struct {
	name string
	run  func(*bench)
}{
	{"warm", warmPlans}, {"overheads", overheads}, {"misses", misses}, {"s3", remoteState}, {"apply", applies}, {"modules", modules},
	{"aliases", aliases}, {"fleet", fleet}, {"validate", validates}, {"small", smallProviders}, {"calls", calls},
}

func main() {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		serveEcho()
	}
	flag.Parse()
	rig.Main(func(t rig.T, programs rig.Programs) {
		chosen, err := regexp.Compile(*only)
		if err != nil || *rounds < 1 {
			t.Fatalf("-only must be a regular expression, and -rounds at least 1")
		}
		lab := rig.NewLab(t, programs, tools.AWS6, tools.Google, tools.AzureRM, tools.Random, tools.Local)
		b := &bench{Lab: lab, moto: lab.StartMoto()}
		for _, workload := range workloads {
			if chosen.MatchString(workload.name) {
				workload.run(b)
				b.stopResidents()
			}
		}
		if len(b.rows) == 0 {
			t.Fatalf("-only matches no workload")
		}
		fmt.Print(b.tables())
		if *only == "" {
			lab.Write(*chartPath, b.chart())
		}
	})
}
