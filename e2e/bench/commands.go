package main

import (
	"fmt"
	"path/filepath"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The workloads of a single command.

// route sends a plain workspace's commands one way or another.
type route func(rig.Workspace) rig.Workspace

func unchanged(w rig.Workspace) rig.Workspace { return w }

// planning is a plan that must find no change.
func (b *bench) planning(w rig.Workspace, via route) turn {
	b.remove(w.Path(planFile))
	routed := via(w)
	return turn{
		work: func() { routed.Must("plan", "-detailed-exitcode", "-out="+planFile) },
		outcome: func() outcome {
			found := b.filesOf(w)
			found["the plan"] = b.savedPlan(w)
			return found
		},
	}
}

// plans has every way plan the same VPC, so they share one plain baseline.
func plans(b *bench) {
	const (
		warm     = "a warm backend"
		helped   = "a credential helper"
		noDaemon = "a filled cache, no daemon"
		newPod   = "a new pod from a warmed image"
		first    = "an empty cache, no daemon"
	)
	w := b.awsWorkspace(tools.Terraform, oneVPC(b.startMoto()), append(fixedKeys(), b.pluginCache())...)

	daemon := b.serveAWS()
	b.warmUp(daemon, b.planning(w, daemon.shim).work)

	helperDaemon, config := b.serveAWS(), filepath.Join(b.Root, "aws-config")
	b.Write(config+".json", `{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"}`)
	b.Write(config, fmt.Sprintf("[default]\ncredential_process = cat %s.json\n", config))
	viaHelper := func(w rig.Workspace) rig.Workspace {
		w.Env = []string{"AWS_CONFIG_FILE=" + config, b.pluginCache()}
		return helperDaemon.shim(w)
	}
	b.planning(w, viaHelper).work()

	cold := func(cache string) turn {
		p := b.onDemand(cache)
		t := b.planning(w, p.shim)
		t.finish = p.stop
		return t
	}
	filled := b.copyOf(daemon.cache)

	rows := b.race("A plan of one VPC",
		way{name: plain, slow: true, prepare: func(int) turn { return b.planning(w, unchanged) }},
		way{name: warm, resident: daemon.daemon.Pid(), repeats: quickRepeats, prepare: func(int) turn { return b.planning(w, daemon.shim) }},
		way{name: helped, resident: helperDaemon.daemon.Pid(), prepare: func(int) turn { return b.planning(w, viaHelper) }},
		way{name: noDaemon, prepare: func(int) turn { return cold(filled) }},
		way{name: newPod, prepare: func(int) turn { return cold(b.restored(b.warmedCache())) }},
		way{name: first, single: true, prepare: func(int) turn { return cold(b.NewDir("cache")) }})
	b.faster(rows[warm], 45)
	b.faster(rows[helped], 10)
	b.faster(rows[noDaemon], 12)
	b.faster(rows[newPod], 8)
	b.faster(rows[first], 1)
}

func applies(b *bench) {
	w := b.awsWorkspace(tools.Terraform, oneVPC(b.startMoto()), fixedKeys()...)
	creating := func(via route) func(int) turn {
		return func(int) turn {
			b.remove(w.Path(stateFile))
			routed := via(w)
			return turn{work: func() { routed.Must("apply", "-auto-approve") }, outcome: func() outcome { return b.filesOf(w).withoutIDs() }}
		}
	}
	p := b.serveAWS()
	creating(p.shim)(untimed).work()
	r := b.race("An apply that creates a VPC",
		way{name: plain, slow: true, prepare: creating(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), prepare: creating(p.shim)})[pooled]
	b.faster(r, 9)
	b.ownProxyMemory(r)
}

// noProfile also takes the cost of a run's own proxy. A provider with no profile gets new processes in each run
// either way, so what a daemon that is reached with no shim saves is the start of the shim and of that proxy.
func noProfile(b *bench) {
	// The difference between two ways is small, so they take many turns.
	const repeats = 10
	w := b.NewWorkspace(b.Tool(tools.Terraform), rig.Files{"main.tf": rig.RequireTest(6) + `resource "test_thing" "main" { name = "main" }`})
	w.Must("init")
	w.Must("apply", "-auto-approve")
	planning := func(via route) func(int) turn {
		return func(int) turn {
			t := b.planning(w, via)
			t.outcome = func() outcome { // the plain CLI is quick to show this one
				found := b.filesOf(w)
				found["the plan"] = b.Canonical(w.Must("show", "-json", planFile).Stdout)
				return found
			}
			return t
		}
	}
	p := b.serve(b.NewDir("cache"), nil)
	bare := b.serve(b.NewDir("cache"), nil, "--provider="+rig.TestSource+"="+b.TestProvider(6))
	rows := b.race("A provider with no profile",
		way{name: plain, repeats: repeats, prepare: planning(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), repeats: repeats, prepare: planning(p.shim)},
		way{name: noShim, resident: bare.daemon.Pid(), repeats: repeats, prepare: planning(func(w rig.Workspace) rig.Workspace { return w.Through(bare.daemon) })})
	b.faster(rows[pooled], 1)
	b.atMost("The shim and the run's own proxy: added milliseconds", 1000*(rows[pooled].median()-rows[noShim].median()), 40)
	b.ownProxyMemory(rows[pooled])
}

func (b *bench) ownProxyMemory(r *row) {
	if r.peak.ownProxy == 0 {
		b.Fatalf("%s: no run had a proxy of its own", r.label())
	}
	b.atMost(r.label()+": MiB of the run's own proxy", float64(r.peak.ownProxy)/(1<<20), 25)
}
