package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

type target struct {
	what, wanted string
	measured     float64
	met          bool
}

func (b *bench) atLeast(what string, measured, goal float64) {
	b.targets = append(b.targets, target{what, fmt.Sprint("at least ", goal), measured, measured >= goal})
}

func (b *bench) atMost(what string, measured, goal float64) {
	b.targets = append(b.targets, target{what, fmt.Sprint("at most ", goal), measured, measured <= goal})
}

func seconds(s float64) string {
	if s < 0.9995 {
		return fmt.Sprintf("%.3g ms", 1000*s)
	}
	return fmt.Sprintf("%.3g s", s)
}

// tables are in Markdown, as docs/performance.md has them.
func (b *bench) tables() string {
	var out strings.Builder
	out.WriteString("\n| Workload | Way | Runs | Median | Fastest to slowest | CPU | Peak MiB | Times faster |\n|---|---|--:|--:|--:|--:|--:|--:|\n")
	for _, r := range b.rows {
		workload, speedup, spread, peak := r.workload, "", "", ""
		if r != r.baseline {
			workload, speedup = "", fmt.Sprintf("%.3g", r.speedup())
		}
		if len(r.times) > 1 {
			spread = seconds(slices.Min(r.times).Seconds()) + " to " + seconds(slices.Max(r.times).Seconds())
		}
		if r.peak > 0 {
			peak = fmt.Sprint(r.peak >> 20)
		}
		fmt.Fprintf(&out, "| %s | %s | %d | %s | %s | %s | %s | %s |\n",
			workload, r.name, len(r.times), seconds(r.median()), spread, seconds(r.cpuEach()), peak, speedup)
	}
	out.WriteString("\n| Target | Wanted | Measured |\n|---|--:|--:|\n")
	for _, t := range b.targets {
		fmt.Fprintf(&out, "| %s | %s | %.3g%s |\n", t.what, t.wanted, t.measured, map[bool]string{false: " (missed)"}[t.met])
	}
	return out.String()
}

// chart draws each of tfpool's times, and a direct provider's, as a share of the plain CLI's.
func (b *bench) chart() string {
	const left, full, step = 300.0, 360.0, 30
	var body strings.Builder
	y := 56
	for _, r := range b.rows {
		if r.baseline.name != plain || r.name == direct || strings.HasPrefix(r.name, plain) || strings.HasPrefix(r.name, pooled+",") {
			continue
		}
		label := r.workload
		if r.name != pooled {
			label = "One VPC, " + r.name
		}
		bar := func(offset, height int, share float64, colour string) {
			fmt.Fprintf(&body, `<rect x="%g" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, y+offset, max(full*share, 1), height, colour)
		}
		bar(0, 22, 1, "#d8dee4")
		if i := slices.IndexFunc(b.rows, func(other *row) bool { return other.baseline == r.baseline && other.name == direct }); i >= 0 {
			bar(16, 6, 1/b.rows[i].speedup(), "#bf8700")
		}
		bar(0, 16, 1/r.speedup(), "#0969da")
		fmt.Fprintf(&body, `<text x="%g" y="%d" text-anchor="end">%s</text><text x="%[4]g" y="%[2]d"><tspan font-weight="bold">%.3[5]g×</tspan> %[6]s → %[7]s</text>`+"\n",
			left-8, y+15, html.EscapeString(label), left+full+8, r.speedup(), seconds(r.baseline.median()), seconds(r.median()))
		y += step
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="900" height="%d" viewBox="-40 0 900 %[1]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect x="-40" width="100%%" height="100%%" fill="#fff"/>
<text x="300" y="20" font-weight="bold">Time as a share of the plain CLI's (shorter is better)</text>
<rect x="300" y="31" width="12" height="12" fill="#d8dee4"/><text x="317" y="42">plain CLI</text>
<rect x="390" y="31" width="12" height="12" fill="#bf8700"/><text x="407" y="42">one warm process, reattached directly</text>
<rect x="680" y="31" width="12" height="12" fill="#0969da"/><text x="697" y="42">tfpool</text>
%s</svg>
`, y+4, &body)
}
