package describe

import (
	"fmt"
	"math"
	"strings"

	"github.com/tfpool/tfpool/internal/ledger"
)

// typesShown is the length of the list of types. The JSON has all.
const typesShown = 8

// Timing says where a run's time went.
func Timing(t ledger.Timing) string {
	var out strings.Builder
	share := func(part float64) string { return fmt.Sprintf("%.0f%%", 100*part/t.Seconds) }
	fmt.Fprintf(&out, "Time: %s\n%9s %4s  the CLI alone\n", seconds(t.Seconds), seconds(t.CLISeconds), share(t.CLISeconds))
	for _, p := range t.Providers {
		fmt.Fprintf(&out, "%9s %4s  waiting for %s, in %d calls", seconds(p.Seconds), share(p.Seconds), Printable(p.Provider), p.Calls)
		if p.LimitSeconds > 0 {
			fmt.Fprintf(&out, ", which waited %s in all for its limits", seconds(p.LimitSeconds))
		}
		out.WriteString("\n")
	}
	if len(t.Types) > 0 {
		fmt.Fprintf(&out, "Slowest types:\n%9s %6s %8s\n", "TOTAL", "CALLS", "LONGEST")
	}
	for _, slow := range t.Types[:min(len(t.Types), typesShown)] {
		fmt.Fprintf(&out, "%9s %6d %8s  %s\n", seconds(slow.Seconds), slow.Calls, seconds(slow.LongestSeconds), Printable(slow.Type))
	}
	if t.MostInFlight > 0 {
		fmt.Fprintf(&out, "Calls in flight, from start to end, up to %d:\n  |%s|\n", t.MostInFlight, bars(t.InFlight, float64(t.MostInFlight)))
	}
	if t.HeldByParallelism {
		fmt.Fprintf(&out, "-parallelism=%d was the limit for %s of the run. If the APIs allow it, try -parallelism=%d.\n", t.Parallelism, share(t.FullSeconds), 3*t.Parallelism)
	}
	if t.Incomplete {
		out.WriteString("The run had too many calls to record, so the later ones count as the CLI's time.\n")
	}
	return out.String()
}

// bars shows any value above zero, however small.
func bars(values []float64, most float64) string {
	heights := []rune(" ▁▂▃▄▅▆▇█")
	var out strings.Builder
	for _, value := range values {
		out.WriteRune(heights[int(math.Ceil(min(max(value/most, 0), 1)*8))])
	}
	return out.String()
}
