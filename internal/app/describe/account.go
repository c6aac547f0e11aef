package describe

import (
	"fmt"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/ledger"
)

// costsShown is the most costs in each list. The JSON has more.
const costsShown = 10

// Account says what was saved, what could have been saved besides, and what could not.
func Account(account ledger.Account) string {
	var out strings.Builder
	saved := func(work string) string { return seconds(account.Saved[work]) }
	fmt.Fprintf(&out, "Saved: about %s. This is an estimate, from the times that tfpool measured for the same work.\n", seconds(total(account.Saved)))
	fmt.Fprintf(&out, "  downloads %s, hashes %s, starts %s, schemas %s, validations %s, Configure %s\n",
		saved("download"), saved("hash"), saved("start"), saved("schema"), saved("validation"), saved("configure"))
	var advised []ledger.Cost
	var small float64
	for _, cost := range account.Avoidable {
		if ledger.WorthAdvice(cost) {
			advised = append(advised, cost)
		} else {
			small += cost.Seconds
		}
	}
	out.WriteString(costs("Avoidable costs, largest first:", advised))
	switch {
	case len(account.Avoidable) == 0:
		out.WriteString("Avoidable costs: none\n")
	case len(advised) == 0:
		fmt.Fprintf(&out, "Avoidable costs: %s, in parts that are each under a twentieth of their runs\n", seconds(small))
	case small > 0:
		fmt.Fprintf(&out, "%9s  in parts that are each under a twentieth of their runs\n", seconds(small))
	}
	out.WriteString(costs("Expected work:", account.Expected))
	return out.String()
}

func costs(title string, list []ledger.Cost) string {
	if len(list) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintln(&out, title)
	for _, cost := range list[:min(len(list), costsShown)] {
		took := seconds(cost.Seconds)
		if cost.Work == ledger.PlainRun {
			took = "not timed"
		}
		fmt.Fprintf(&out, "%9s  %s, %s (%d): %s\n", took, cost.Provider, cost.Work, cost.Count, Printable(cost.Cause))
		if cost.Cure != "" {
			fmt.Fprintf(&out, "%9s  cure: %s\n", "", Printable(cost.Cure))
		}
	}
	if len(list) > costsShown {
		var rest float64
		for _, cost := range list[costsShown:] {
			rest += cost.Seconds
		}
		fmt.Fprintf(&out, "%9s  in %d smaller ones\n", seconds(rest), len(list)-costsShown)
	}
	return out.String()
}

// seconds shows no more digits than an estimate deserves.
func seconds(amount float64) string {
	exact := time.Duration(amount * float64(time.Second))
	switch {
	case exact >= time.Minute:
		return exact.Round(time.Second).String()
	case exact >= time.Second:
		return exact.Round(time.Second / 10).String()
	}
	return exact.Round(time.Millisecond).String()
}
