package main

import (
	"fmt"
	"slices"
	"strings"
)

func seconds(s float64) string {
	if s < 0.9995 {
		return fmt.Sprintf("%.3g ms", 1000*s)
	}
	return fmt.Sprintf("%.3g s", s)
}

// tables are in Markdown, as docs/performance.md has them.
func (r *results) tables() string {
	var out strings.Builder
	if len(r.rows) > 0 {
		out.WriteString("\n| Workload | Way | Turns | Median | Fastest to slowest | CPU | Peak MiB | Times faster | Times less CPU |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	}
	for _, row := range r.rows {
		out.WriteString(row.markdown())
	}
	if len(r.large) > 0 {
		out.WriteString("\n| Large inputs | Way | CPU, usual | CPU, ten times | Growth | Share of plain, usual | Share of plain, ten times | The daemon's CPU | The daemon's peak MiB |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	}
	for _, row := range r.large {
		out.WriteString(row.markdown())
	}
	if len(r.targets) > 0 {
		out.WriteString("\n| Target | Wanted | Measured |\n|---|--:|--:|\n")
	}
	for _, t := range r.targets {
		mark := ""
		if !t.met {
			mark = " (missed)"
		}
		fmt.Fprintf(&out, "| %s | %s | %.3g%s |\n", t.what, t.wanted, t.measured, mark)
	}
	return out.String()
}

func (r *row) markdown() string {
	var title, spread, speedup, cpuGain string
	if r == r.baseline {
		title = r.title
	}
	if len(r.times) > 1 {
		spread = seconds(slices.Min(r.times).Seconds()) + " to " + seconds(slices.Max(r.times).Seconds())
	}
	if r.againstPlain() {
		speedup, cpuGain = fmt.Sprintf("%.3g", r.speedup()), fmt.Sprintf("%.3g", r.cpuGain())
	}
	return fmt.Sprintf("| %s | %s | %d | %s | %s | %s | %d | %s | %s |\n",
		title, r.name, len(r.times), seconds(r.median()), spread, seconds(r.cpuEach()), r.peak.total>>20, speedup, cpuGain)
}

func (r largeRow) markdown() string {
	var title, daemonCPU, daemonPeak string
	var shares [2]string
	if r.usual.row == r.usual.baseline {
		title = r.title
	}
	if r.usual.againstPlain() {
		shares = [2]string{fmt.Sprintf("%.2f", 1/r.usual.cpuGain()), fmt.Sprintf("%.2f", 1/r.large.cpuGain())}
	}
	if r.usual.name != plain {
		daemonCPU, daemonPeak = seconds(r.usual.daemonCPU)+" to "+seconds(r.large.daemonCPU), fmt.Sprintf("%.0f", r.daemonPeakMiB())
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %.1f | %s | %s | %s | %s |\n",
		title, r.usual.name, seconds(r.usual.cpuEach()), seconds(r.large.cpuEach()), r.growth(), shares[0], shares[1], daemonCPU, daemonPeak)
}
