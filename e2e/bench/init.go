package main

import (
	"syscall"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// setUp is one of the ways in which people run init.
type setUp struct {
	name                         string
	cli                          tools.Tool
	locked, withCache, atAScreen bool
	flags                        []string
}

var setUps = []setUp{
	{name: "a lock file, no plugin cache", cli: tools.Terraform, locked: true},
	{name: "no lock file, -upgrade", cli: tools.Terraform, withCache: true, flags: []string{"-upgrade"}},
	{name: "Terraform 1.9 at a terminal", cli: tools.Terraform19, locked: true, withCache: true, atAScreen: true},
	{name: "OpenTofu, no lock file or cache", cli: tools.OpenTofu},
}

// inits runs init and plan in a new checkout. AWS comes from a registry on loopback, so a real download would take longer.
func inits(b *bench) {
	files, registry := oneVPC(b.startMoto()), b.awsRegistry()
	for i, s := range setUps {
		lock := ""
		job := func(via route, pluginCache string) turn {
			w := b.NewWorkspace(b.Tool(s.cli), files).With(fixedKeys()...).With(registry...)
			if lock != "" && s.locked {
				w.Put(rig.Files{lockFile: lock})
			}
			if s.withCache {
				w = w.With("TF_PLUGIN_CACHE_DIR=" + pluginCache)
			}
			routed := via(w)
			var printed string
			return turn{
				work: func() {
					if init := routed.Command(append([]string{"init"}, s.flags...)...); s.atAScreen {
						job, _, _ := b.AtATerminal(init)
						job.Succeed()
					} else {
						b.Start(init).Succeed()
					}
					printed = routed.Must("plan").Stdout
				},
				outcome: func() outcome { return outcome{"the lock file": b.Read(w.Path(lockFile)), "the printed plan": printed} },
			}
		}
		p, pluginCache := b.serveAWS(), b.NewDir("plugins")
		b.warmUp(p, func() {
			t := job(p.shim, pluginCache)
			t.work()
			lock = t.outcome()["the lock file"]
		})
		plainsCache := pluginCache
		if !s.locked { // the plain CLI then downloads whatever the cache holds, and would rewrite the other way's package
			plainsCache = b.NewDir("plugins")
		}
		b.wholeJob(b.race("init and plan: "+s.name,
			way{name: plain, single: true, prepare: func(int) turn { return job(unchanged, plainsCache) }},
			way{name: pooled, resident: p.daemon.Pid(), prepare: func(int) turn { return job(p.shim, pluginCache) }})[pooled], 15)
		p.daemon.Command("recycle").Succeed()
		b.remove(pluginCache)
		b.remove(plainsCache)
		b.remove(p.cache)

		if i == 0 {
			first := b.race("init and plan: the very first job",
				way{name: plain, single: true, prepare: func(int) turn { return job(unchanged, "") }},
				way{name: pooled, single: true, prepare: func(int) turn {
					cold := b.onDemand(b.NewDir("cache"))
					t := job(cold.shim, "")
					t.finish = cold.stop
					return t
				}})[pooled]
			b.wholeJob(first, 1)
		}
		syscall.Sync()
	}
}

// awsRegistry starts a registry that has AWS, and returns the variables that lead to it.
func (b *bench) awsRegistry() []string {
	registry := b.StartRegistry()
	registry.Publish(tools.AWS6.Source(), tools.AWS6.Version, b.Tool(tools.AWS6))
	return registry.Env(registry.Config(rig.FromRegistry))
}
