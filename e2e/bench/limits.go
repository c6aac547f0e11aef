package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// limits plans against two APIs, of which one refuses more than a few requests at once.
func limits(b *bench) {
	const quota, latency, objects, pages, parallelism = 4, 200 * time.Millisecond, 40, 200, 30
	lab := rig.NewLab(b.T, b.shared.programs, tools.RestAPI, tools.HTTP)
	strict, free := lab.StartAPI(&rig.API{Quota: quota, Latency: latency}), lab.StartAPI(&rig.API{Latency: latency})
	w := lab.NewWorkspace(b.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.RestAPI, tools.HTTP) + strict.Objects(objects) + free.Pages(pages)})
	w.Must("init")
	w.Must("apply", "-auto-approve", fmt.Sprint("-parallelism=", quota))

	// The best for the plain CLI is the highest that gets no 429. It may be above the quota, since the other provider takes places too.
	best := quota
	for ; best < parallelism; best++ {
		strict.TakeCount()
		if w.Go("plan", fmt.Sprint("-parallelism=", best+1)).Wait(); strict.TakeCount().Refused > 0 {
			break
		}
	}
	planning := func(w rig.Workspace, parallelism int) func(int) turn {
		return func(int) turn {
			return turn{
				work: func() { w.Must("plan", "-detailed-exitcode", fmt.Sprint("-parallelism=", parallelism)) },
				outcome: func() outcome {
					count := strict.TakeCount()
					return outcome{"the requests": fmt.Sprintf("%d, of which %d refused", len(count.Arrivals), count.Refused)}
				},
			}
		}
	}
	config := filepath.Join(b.Root, "limits.hcl")
	b.Write(config, fmt.Sprintf("provider %q { max-calls = %d }", tools.RestAPI.Source(), quota))
	p := b.serve(b.NewDir("cache"), nil, "--config="+config)
	limited := planning(p.shim(w).With("TFPOOL_CONFIG="+config), parallelism)
	limited(untimed).work()
	strict.TakeCount()
	b.faster(b.race(fmt.Sprintf("A quota of %d: plain at -parallelism=%d, tfpool at %d", quota, best, parallelism),
		way{name: plain, slow: true, prepare: planning(w, best)},
		way{name: pooled, slow: true, resident: p.daemon.Pid(), prepare: limited})[pooled], 1)
}
