package main

import (
	"fmt"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// How a large input is measured. The inputs themselves are in large_inputs.go.

const (
	// scale is how many times the usual size the large one is.
	scale        = 10
	maxDaemonMiB = 150
)

// largeInput is one thing that a run can have much of.
type largeInput struct {
	// title has a verb for each of the two sizes.
	title string
	usual int
	// command only reads, so that the daemon serves it.
	command string
	// besides are providers that are required as well as null.
	besides []tools.Tool
	// long inputs take one turn at the large size, and are not tried without the shim.
	long bool
	// fill puts the input in a workspace that has only its providers and local.turn, which must reach every resource.
	fill func(b *bench, w rig.Workspace, size int) rig.Workspace
}

// sized is what one way needed for one size.
type sized struct {
	*row
	// daemonCPU is in seconds for each turn, and daemonPeak in bytes. Neither counts the providers.
	daemonCPU  float64
	daemonPeak int64
}

// largeRow is what one way needed for both sizes.
type largeRow struct {
	title        string
	usual, large sized
}

func (r largeRow) growth() float64 { return r.large.cpuEach() / r.usual.cpuEach() }

func (r largeRow) daemonPeakMiB() float64 {
	return float64(max(r.usual.daemonPeak, r.large.daemonPeak)) / (1 << 20)
}

func (in largeInput) measure(b *bench) {
	title := fmt.Sprintf(in.title, in.usual, in.usual*scale)
	usual, large := in.measureAt(b, title, in.usual), in.measureAt(b, title, in.usual*scale)
	for i := range usual {
		r := largeRow{title, usual[i], large[i]}
		b.large = append(b.large, r)
		if r.usual.name == plain {
			continue
		}
		if r.usual.againstPlain() {
			b.atMost(r.usual.label()+": the larger share of the plain CLI's CPU", 1/min(r.usual.cpuGain(), r.large.cpuGain()), 1)
		}
		// The whole run's growth is mostly the CLI's, whose own work grows a little faster than its graph.
		b.atMost(r.usual.label()+": growth of the daemon's CPU", r.large.daemonCPU/r.usual.daemonCPU, scale)
		b.atMost(r.usual.label()+": MiB of the daemon", r.daemonPeakMiB(), maxDaemonMiB)
	}
}

// measureAt returns the ways in the same order for every size. Each has a new daemon, which has served the providers and not seen the input.
func (in largeInput) measureAt(b *bench, title string, size int) (found []sized) {
	providers := append([]tools.Tool{tools.Null}, in.besides...)
	w := b.NewWorkspace(b.Tool(tools.Terraform), rig.Files{
		"versions.tf": rig.Require(providers...),
		"main.tf":     `resource "null_resource" "warm" {}`,
	})
	w.Put(turnFile(untimed))
	w.Must("init")
	var named []string
	for _, provider := range providers {
		named = append(named, b.Provider(provider))
	}
	shimmed, bare := b.serve(b.NewDir("cache"), nil), b.serve(b.NewDir("cache"), nil, named...)
	direct := func(w rig.Workspace) rig.Workspace { return w.Through(bare.daemon) }
	b.warmUp(shimmed, func() { shimmed.shim(w).Must("plan") })
	b.warmUp(bare, func() { direct(w).Must("plan") })

	w = in.fill(b, w, size)
	single := in.long && size > in.usual
	ways := []way{
		{name: plain, slow: true, single: single, prepare: in.running(w)},
		{name: pooled, slow: true, single: single, resident: shimmed.daemon.Pid(), prepare: in.running(shimmed.shim(w))},
		{name: noShim, slow: true, single: single, resident: bare.daemon.Pid(), prepare: in.running(direct(w))},
	}
	if in.long {
		ways = ways[:2]
	}
	before := map[int]float64{}
	for _, way := range ways[1:] {
		before[way.resident] = b.ownCPU(way.resident).Seconds()
	}
	rows := b.compare(title, ways...)
	if r := rows[plain]; r != nil {
		found = append(found, sized{row: r})
	}
	for _, way := range ways[1:] {
		r, pid := rows[way.name], way.resident
		found = append(found, sized{r, (b.ownCPU(pid).Seconds() - before[pid]) / float64(len(r.times)), b.peakResident(pid)})
	}
	return found
}

// running gives each turn values of its own, so that no validation of a resource is remembered from the last.
func (in largeInput) running(w rig.Workspace) func(int) turn {
	return func(number int) turn {
		w.Put(turnFile(number))
		var printed string
		return turn{
			work:    func() { printed = w.Must(strings.Fields(in.command)...).Stdout },
			outcome: func() outcome { return outcome{"the output": printed} },
		}
	}
}

// turnFile has a local value, since validation takes a variable's for unknown.
func turnFile(number int) rig.Files {
	return rig.Files{"turn.tf": fmt.Sprintf("locals { turn = %d }", number)}
}
