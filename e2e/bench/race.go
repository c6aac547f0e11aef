package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// The usual contenders.
const (
	plain  = "plain"
	direct = "direct"
	pooled = "tfpool"
)

// quickRepeats is how often a contender that is quick runs in each round.
const quickRepeats = 5

type bench struct {
	*rig.Lab
	moto    rig.Moto
	stops   []func()
	rows    []*row
	targets []target
}

// contender is one way to do a workload.
type contender struct {
	name      string
	residents []int
	repeats   int
	// once does the work, and returns how long each unit of it took.
	once func(*meter) []time.Duration
}

// row is what a contender needed for one unit of work.
type row struct {
	workload, name string
	times          []time.Duration
	cpu            time.Duration
	peak           int64
	// baseline is the first row of its race.
	baseline *row
}

func (r *row) median() float64 {
	return slices.Sorted(slices.Values(r.times))[len(r.times)/2].Seconds()
}

func (r *row) cpuEach() float64 { return r.cpu.Seconds() / float64(len(r.times)) }

func (r *row) speedup() float64 { return r.baseline.median() / r.median() }

// race warms the contenders, takes their memory, and then times them in turns.
func (b *bench) race(workload string, contenders ...contender) map[string]*row {
	rows := b.newRows(workload, contenders)
	for _, c := range contenders {
		if c.residents != nil {
			c.once(c.newMeter())
		}
		m := c.newMeter()
		rows[c.name].peak = m.peakDuring(10*time.Millisecond, func() { c.once(m) })
		progress(".")
	}
	for range *rounds {
		for _, c := range contenders {
			rows[c.name].add(c, c.newMeter())
		}
	}
	showRows(contenders, rows)
	return rows
}

// raceOnce is for long workloads: one turn each, in which memory is sampled too. Warm the pool first.
func (b *bench) raceOnce(workload string, contenders ...contender) map[string]*row {
	rows := b.newRows(workload, contenders)
	for _, c := range contenders {
		m := c.newMeter()
		rows[c.name].peak = m.peakDuring(500*time.Millisecond, func() { rows[c.name].add(c, m) })
	}
	showRows(contenders, rows)
	return rows
}

func (c contender) newMeter() *meter {
	return &meter{residents: slices.Clone(c.residents), running: map[int]bool{}}
}

func (r *row) add(c contender, m *meter) {
	before := m.cpu()
	for range cmp.Or(c.repeats, 1) {
		r.times = append(r.times, c.once(m)...)
	}
	r.cpu += m.cpu() - before
	progress(".")
}

func (b *bench) newRows(workload string, contenders []contender) map[string]*row {
	progress(workload + " ")
	rows := map[string]*row{}
	for _, c := range contenders {
		r := &row{workload: workload, name: c.name}
		rows[c.name], b.rows = r, append(b.rows, r)
		r.baseline = rows[contenders[0].name]
	}
	return rows
}

func showRows(contenders []contender, rows map[string]*row) {
	for _, c := range contenders {
		progress(fmt.Sprintf(" %s %s;", c.name, seconds(rows[c.name].median())))
	}
	progress("\n")
}

func progress(text string) { fmt.Fprint(os.Stderr, text) }
