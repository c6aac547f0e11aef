package main

import (
	"fmt"
	"slices"
	"time"
)

// results are what workloads have measured.
type results struct {
	rows      []*row
	large     []largeRow
	targets   []target
	headlines []*row
}

// row is what one way needed for one job.
type row struct {
	title, name, setUp string
	times              []time.Duration
	// cpu is the sum over times.
	cpu  time.Duration
	peak memory
	// baseline is the first row of its race, and the only one with outcomes.
	baseline *row
	outcomes []outcome
}

type target struct {
	what, wanted string
	measured     float64
	met          bool
}

func (r *row) median() float64 {
	sorted := slices.Sorted(slices.Values(r.times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2
}

func (r *row) cpuEach() float64 { return r.cpu.Seconds() / float64(len(r.times)) }

func (r *row) speedup() float64 { return r.baseline.median() / r.median() }

func (r *row) cpuGain() float64 { return r.baseline.cpuEach() / r.cpuEach() }

// againstPlain reports whether the row's ratios are to the plain CLI.
func (r *row) againstPlain() bool { return r != r.baseline && r.baseline.name == plain }

func (r *row) label() string {
	if r.name == pooled {
		return r.title
	}
	return r.title + ", " + r.name
}

func (r *results) add(more results) {
	r.rows, r.targets, r.headlines = append(r.rows, more.rows...), append(r.targets, more.targets...), append(r.headlines, more.headlines...)
	r.large = append(r.large, more.large...)
}

func (r *results) atLeast(what string, measured, goal float64) {
	r.targets = append(r.targets, target{what, fmt.Sprint("at least ", goal), measured, measured >= goal})
}

func (r *results) atMost(what string, measured, goal float64) {
	r.targets = append(r.targets, target{what, fmt.Sprint("at most ", goal), measured, measured <= goal})
}

// faster sets a target in time, against the plain CLI.
func (r *results) faster(measured *row, goal float64) {
	if measured.againstPlain() {
		r.atLeast(measured.label()+": times faster", measured.speedup(), goal)
	}
}

// wholeJob puts a row in the chart, and sets it one target for both time and CPU.
func (r *results) wholeJob(measured *row, goal float64) {
	r.faster(measured, goal)
	r.cheaper(measured, goal)
}

// cheaper puts a row in the chart, and sets it a target in CPU, against the plain CLI.
func (r *results) cheaper(measured *row, goal float64) {
	r.headline(measured)
	if measured.againstPlain() {
		r.atLeast(measured.label()+": times less CPU", measured.cpuGain(), goal)
	}
}

// headline puts a row in the chart.
func (r *results) headline(measured *row) {
	if measured.againstPlain() {
		r.headlines = append(r.headlines, measured)
	}
}

// noWorse sets the target that a row takes no more time and no more CPU than the plain CLI.
func (r *results) noWorse(measured *row) {
	if measured.againstPlain() {
		r.atLeast(measured.label()+": times faster, and times less CPU", min(measured.speedup(), measured.cpuGain()), 1)
	}
}
