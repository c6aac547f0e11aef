package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"
)

// The usual ways.
const (
	plain  = "plain"
	pooled = "tfpool"
	noShim = "in the daemon, with no shim"
)

// quickRepeats is how many turns a way that takes under a second has in each round.
const quickRepeats = 5

// untimed is the number of a turn that only warms up. The turn that takes memory has the number below it.
const untimed = -1

// way is one way to do a workload.
type way struct {
	name string
	// resident is the pid of its daemon or provider, if it keeps one between turns.
	resident int
	// repeats is the number of turns in each round. 0 means 1.
	repeats int
	// slow ways have their memory sampled, rarely, in the timed turns, which saves a turn for that.
	slow bool
	// single ways take one turn, however many rounds there are. They count as slow.
	single bool
	// units is how many jobs a turn does. 0 means 1.
	units int
	// prepare sets up a turn, unmeasured. Turns with the same number must have the same outcome in every way.
	prepare func(number int) turn
}

// turn is one go at a workload.
type turn struct {
	work func()
	// finish, if set, ends what work left running. It counts in CPU and not in time.
	finish func()
	// outcome is read afterwards, unmeasured.
	outcome func() outcome
}

// race is compare, with the rows put in the table of times.
func (b *bench) race(title string, ways ...way) map[string]*row {
	rows := b.compare(title, ways...)
	for _, w := range ways {
		if r := rows[w.name]; r != nil {
			b.rows = append(b.rows, r)
		}
	}
	return rows
}

// compare times the ways in turns, and fails unless their outcomes are those of the first.
// It returns their rows by name.
func (b *bench) compare(title string, ways ...way) map[string]*row {
	if !*withPlain {
		ways = slices.DeleteFunc(slices.Clone(ways), func(w way) bool { return w.name == plain })
	}
	progress(title + " ")
	defer progress("\n")
	rows := map[string]*row{}
	for _, w := range ways {
		rows[w.name] = &row{title: title, name: w.name}
		rows[w.name].baseline = rows[ways[0].name]
		if !w.slow && !w.single {
			rows[w.name].peak = b.measure(w, w.prepare(untimed-1), 10*time.Millisecond).peak
		}
	}
	for round := range *rounds {
		for _, w := range ways {
			if round == 0 || !w.single {
				b.takeTurns(w, rows[w.name])
			}
		}
	}
	return rows
}

// takeTurns does a way's part of a round.
func (b *bench) takeTurns(w way, r *row) {
	var interval time.Duration
	if w.slow || w.single {
		interval = 500 * time.Millisecond
	}
	for range cmp.Or(w.repeats, 1) {
		number := len(r.times)
		t := w.prepare(number)
		used, units := b.measure(w, t, interval), time.Duration(cmp.Or(w.units, 1))
		r.times, r.cpu, r.peak = append(r.times, used.elapsed/units), r.cpu+used.cpu/units, r.peak.orMore(used.peak)
		if r == r.baseline {
			r.outcomes = append(r.outcomes, t.outcome())
		} else if number < len(r.baseline.outcomes) {
			if difference := r.baseline.outcomes[number].differenceFrom(t.outcome()); difference != "" {
				b.Fatalf("%s: %q and %q differ in %s", r.title, r.baseline.name, r.name, difference)
			}
		}
	}
	progress(".")
}

type usage struct {
	elapsed, cpu time.Duration
	peak         memory
}

// measure samples memory at an interval, unless that is 0.
func (b *bench) measure(w way, t turn, interval time.Duration) (used usage) {
	m := b.newMeter(w.resident)
	before := m.settle()
	timed := func() {
		began := time.Now()
		t.work()
		used.elapsed = time.Since(began)
	}
	if interval == 0 {
		timed()
	} else {
		used.peak = m.peakDuring(interval, timed)
	}
	if t.finish != nil {
		t.finish()
	}
	used.cpu = m.settle() - before
	return used
}

func progress(text string) { fmt.Fprint(os.Stderr, text) }
