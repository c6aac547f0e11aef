package main

import (
	"fmt"
	"slices"
	"sync"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const atOnce = 8

// fleet is upjet reconciling resources that each have a key, and so a provider block, that tfpool has never seen.
// The plain CLI does one wave of them, as it would need over an hour for all.
func fleet(b *bench) {
	moto := b.startMoto()
	model := b.managedVPC(moto)
	p, viaEntrypoint := b.entrypoint(b.copyOf(b.warmedCache()), tools.AWS6)
	b.warmUp(p, b.reconciling(b.sibling(model), viaEntrypoint)(untimed).work)

	reconciling := func(count int, via route) func(int) turn {
		return func(int) turn {
			workspaces, routed, plans := make([]rig.Workspace, count), make([]rig.Workspace, count), make([]string, count)
			for i := range count {
				workspaces[i] = b.sibling(model)
				workspaces[i].Put(upjetVPC(moto, fmt.Sprint("tenant", i)))
				routed[i] = via(workspaces[i])
			}
			return turn{
				work: func() {
					inParallel(count, func(i int) { plans[i] = b.reconcile(routed[i]) })
					if slices.Contains(plans, "") {
						b.Fatalf("a reconcile in the fleet failed")
					}
				},
				outcome: func() outcome {
					found := outcome{}
					for i, w := range workspaces {
						for name, text := range b.reconciled(w, plans[i]) {
							found[fmt.Sprint(name, " of resource ", i)] = text
						}
					}
					return found
				},
			}
		}
	}
	wave := min(atOnce, *fleetSize)
	r := b.race(fmt.Sprintf("A fleet of %d provider blocks, %d at once", *fleetSize, atOnce),
		way{name: plain, single: true, units: wave, prepare: reconciling(wave, unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), single: true, units: *fleetSize, prepare: reconciling(*fleetSize, viaEntrypoint)})[pooled]
	b.wholeJob(r, 10)
	if r.againstPlain() {
		b.atMost(r.label()+": share of the plain CLI's peak memory", float64(r.peak.total)/float64(r.baseline.peak.total), 0.5)
	}
}

// inParallel does jobs 0 to count-1, atOnce at a time. A job that fails ends its worker, so a broken fleet ends early.
func inParallel(count int, job func(int)) {
	queue := make(chan int, count)
	for i := range count {
		queue <- i
	}
	close(queue)
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := range queue {
				job(i)
			}
		})
	}
	workers.Wait()
}
