package ledger

import (
	"cmp"
	"math"
	"slices"
)

// Account says what the proxy has saved, and what it has had to spend. All its times are
// estimates, from the times that it measured when it did the same work.
type Account struct {
	// Saved is by the work that was spared: "hash", "start", "schema", "validation", "configure" or "download".
	Saved map[string]float64 `json:"saved_seconds"`
	// Avoidable costs have a cure, and Expected ones have none. Each list has the largest first.
	Avoidable []Cost `json:"avoidable"`
	Expected  []Cost `json:"expected"`
	// AvoidableByReason also holds the costs that were too small to stay in the list.
	AvoidableByReason map[string]float64 `json:"avoidable_seconds"`
}

// Cost is work that was done for one cause. It holds names, and no value.
type Cost struct {
	Provider string `json:"provider"`
	// Work is "new process", "schema fetch", "validation", "whole schema", "download", "hash", "limit", "plain init" or "plain run".
	Work string `json:"work"`
	// Reason is from a fixed set. Cause says the same in words, with names.
	Reason string `json:"reason"`
	Cause  string `json:"cause"`
	Cure   string `json:"cure"`
	Count  int    `json:"count"`
	// Seconds is 0 for work that tfpool could not time.
	Seconds float64 `json:"seconds"`
	// RunSeconds is the length of the runs that had the cost, where that is known.
	RunSeconds float64 `json:"run_seconds"`
}

// id is the same for costs that are added up.
func (c Cost) id() [4]string { return [4]string{c.Provider, c.Work, c.Cause, c.Cure} }

// rank puts a plain run first. It cannot be timed, but it pays for all the work that tfpool could have saved.
func (c Cost) rank() float64 {
	if c.Work == PlainRun {
		return math.Inf(1)
	}
	return c.Seconds
}

// WorthAdvice is false for a cost that is under a twentieth of the runs that had it.
func WorthAdvice(c Cost) bool { return c.rank() >= c.RunSeconds/20 }

// SetRunSeconds gives all costs of one run's account its length.
func SetRunSeconds(a *Account, seconds float64) {
	for _, costs := range [][]Cost{a.Avoidable, a.Expected} {
		for i := range costs {
			costs[i].RunSeconds = seconds
		}
	}
}

// costsListed is the length of each list. The smallest costs go first.
const costsListed = 64

// AccountOf returns the account of one piece of work.
func AccountOf(cost Cost) Account {
	cost.Count = 1
	if cost.Cure == "" {
		return Account{Expected: []Cost{cost}}
	}
	return Account{Avoidable: []Cost{cost}, AvoidableByReason: map[string]float64{cost.Reason: cost.Seconds}}
}

// Add adds other to a. It copies what it takes, so other can go on changing.
func Add(a *Account, other Account) {
	a.Saved, a.AvoidableByReason = Sum(a.Saved, other.Saved), Sum(a.AvoidableByReason, other.AvoidableByReason)
	a.Avoidable, a.Expected = largestOf(a.Avoidable, other.Avoidable), largestOf(a.Expected, other.Expected)
}

func largestOf(costs, more []Cost) []Cost {
	if costs == nil {
		costs = []Cost{}
	}
	for _, cost := range more {
		i := slices.IndexFunc(costs, func(old Cost) bool { return old.id() == cost.id() })
		if i < 0 {
			costs = append(costs, cost)
		} else {
			costs[i].Count += cost.Count
			costs[i].Seconds += cost.Seconds
			costs[i].RunSeconds += cost.RunSeconds
		}
	}
	slices.SortStableFunc(costs, func(a, b Cost) int { return cmp.Compare(b.rank(), a.rank()) })
	return costs[:min(len(costs), costsListed)]
}

// Sum adds more to totals, which may be nil.
func Sum[N int | float64](totals, more map[string]N) map[string]N {
	if totals == nil {
		totals = map[string]N{}
	}
	for name, amount := range more {
		totals[name] += amount
	}
	return totals
}
