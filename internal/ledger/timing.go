package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// timelineSteps fits a line of a terminal.
const timelineSteps = 48

// Timing says where a run's time went.
type Timing struct {
	Seconds float64 `json:"seconds"`
	// CLISeconds is the time with no call in flight. With the providers' Seconds, it adds up to the whole.
	CLISeconds float64        `json:"cli_seconds"`
	Providers  []ProviderTime `json:"providers"`
	// Types has the slowest first, by the time of all their calls.
	Types []TypeTime `json:"types"`
	// InFlight is the mean number of calls in flight in each equal step of the run. Calls that wait for a limit do not count.
	InFlight     []float64 `json:"in_flight"`
	MostInFlight int       `json:"most_in_flight"`
	Parallelism  int       `json:"parallelism"`
	// FullSeconds is the time in which calls took all of -parallelism, or all but a tenth: the CLI needs a little for itself.
	FullSeconds float64 `json:"parallelism_full_seconds"`
	// HeldByParallelism is set if that was a third of the run or more.
	HeldByParallelism bool `json:"held_by_parallelism"`
	// Incomplete is set if the run had more calls than are recorded.
	Incomplete bool `json:"incomplete"`
}

// ProviderTime is one provider's part of a run.
type ProviderTime struct {
	Provider string `json:"provider"`
	Calls    int    `json:"calls"`
	// Seconds is its share of the wall time. A moment is divided among providers by their calls in flight.
	Seconds float64 `json:"seconds"`
	// LimitSeconds is how long its calls waited for its limits, added up.
	LimitSeconds float64 `json:"limit_seconds"`
}

// TypeTime adds up the calls about one resource or data type.
type TypeTime struct {
	Provider       string  `json:"provider"`
	Type           string  `json:"type"`
	Calls          int     `json:"calls"`
	Seconds        float64 `json:"seconds"`
	LongestSeconds float64 `json:"longest_seconds"`
}

// Timing covers a run that began and ended at these times.
func (r *Reading) Timing(began, ended time.Time) Timing {
	t := Timing{Seconds: ended.Sub(began).Seconds(), InFlight: make([]float64, timelineSteps), Incomplete: r.Incomplete, Providers: []ProviderTime{}, Types: []TypeTime{}}
	providers, types := map[string]*ProviderTime{}, map[[2]string]TypeTime{}
	var moments []moment
	for i, c := range r.Calls {
		if providers[c.Provider] == nil {
			providers[c.Provider] = &ProviderTime{Provider: c.Provider}
		}
		providers[c.Provider].Calls++
		providers[c.Provider].LimitSeconds += c.Waited.Seconds()
		if name := [2]string{c.Provider, c.Type}; c.Type != "" {
			sum := types[name]
			types[name] = TypeTime{c.Provider, c.Type, sum.Calls + 1, sum.Seconds + c.Took.Seconds(), max(sum.LongestSeconds, c.Took.Seconds())}
		}
		t.Parallelism = max(t.Parallelism, c.Parallelism)
		at := func(after time.Duration) float64 {
			return min(max(c.Began.Add(after).Sub(began).Seconds(), 0), t.Seconds)
		}
		moments = append(moments, moment{at(0), &r.Calls[i], 1, 0}, moment{at(c.Waited), &r.Calls[i], 0, 1}, moment{at(c.Took), &r.Calls[i], -1, -1})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	t.sweep(moments, providers)

	for _, p := range providers {
		t.Providers = append(t.Providers, *p)
	}
	slices.SortFunc(t.Providers, func(a, b ProviderTime) int { return cmp.Compare(b.Seconds, a.Seconds) })
	t.Types = slices.AppendSeq(t.Types, maps.Values(types))
	slices.SortFunc(t.Types, func(a, b TypeTime) int { return cmp.Compare(b.Seconds, a.Seconds) })
	t.HeldByParallelism = t.FullSeconds > 0 && t.FullSeconds >= t.Seconds/3
	return t
}

// moment is when a call was made, was sent on, or returned. Made and sent are what that adds to the two counts.
type moment struct {
	at         float64
	call       *Call
	made, sent int
}

// sweep divides the time between each moment and the next.
func (t *Timing) sweep(moments []moment, providers map[string]*ProviderTime) {
	madeOf, sentBy, full := map[string]int{}, map[int]int{}, map[int]struct{}{}
	made, sent, last := 0, 0, 0.0
	t.CLISeconds = t.Seconds
	for _, m := range moments {
		if length := m.at - last; made > 0 && length > 0 {
			t.CLISeconds -= length
			for name, count := range madeOf {
				providers[name].Seconds += length * float64(count) / float64(made)
			}
			if len(full) > 0 {
				t.FullSeconds += length
			}
			t.MostInFlight = max(t.MostInFlight, sent)
			step := t.Seconds / timelineSteps
			for i := int(last / step); i < timelineSteps && float64(i)*step < m.at; i++ {
				t.InFlight[i] += float64(sent) * (min(m.at, float64(i+1)*step) - max(last, float64(i)*step)) / step
			}
		}
		c := m.call
		made, sent, last = made+m.made, sent+m.sent, m.at
		madeOf[c.Provider] += m.made
		sentBy[c.Pid] += m.sent
		if delete(full, c.Pid); sentBy[c.Pid] >= c.Parallelism-c.Parallelism/10 {
			full[c.Pid] = struct{}{}
		}
	}
}
