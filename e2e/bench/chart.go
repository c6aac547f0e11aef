package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws each row's time and CPU time as a share of the plain CLI's, the largest gain first.
func chart(rows []*row) string {
	const left, full, step = 300.0, 360.0, 34
	var body strings.Builder
	y := 56
	for _, r := range slices.SortedFunc(slices.Values(rows), func(a, b *row) int { return cmp.Compare(b.speedup(), a.speedup()) }) {
		bar := func(offset, height int, share float64, colour string) {
			fmt.Fprintf(&body, `<rect x="%g" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, y+offset, max(full*share, 1), height, colour)
		}
		bar(0, 22, 1, "#d8dee4")
		bar(0, 14, 1/r.speedup(), "#0969da")
		bar(14, 8, 1/r.cpuGain(), "#bf8700")
		fmt.Fprintf(&body, `<text x="%g" y="%d" text-anchor="end">%s</text>`, left-8, y+9, html.EscapeString(r.label()))
		fmt.Fprintf(&body, `<text x="%g" y="%d" text-anchor="end" font-size="11" fill="#59636e">%s</text>`, left-8, y+22, html.EscapeString(r.setUp))
		fmt.Fprintf(&body, `<text x="%g" y="%d"><tspan font-weight="bold">%.3g×</tspan> %s → %s</text>`+"\n",
			left+full+8, y+15, r.speedup(), seconds(r.baseline.median()), seconds(r.median()))
		y += step
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="900" height="%d" viewBox="-40 0 900 %[1]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect x="-40" width="100%%" height="100%%" fill="#fff"/>
<text x="300" y="20" font-weight="bold">A whole job, as a share of the plain CLI's (shorter is better)</text>
<rect x="300" y="31" width="12" height="12" fill="#d8dee4"/><text x="317" y="42">plain CLI</text>
<rect x="400" y="31" width="12" height="12" fill="#0969da"/><text x="417" y="42">tfpool, time</text>
<rect x="515" y="31" width="12" height="12" fill="#bf8700"/><text x="532" y="42">tfpool, CPU</text>
%s</svg>
`, y+4, &body)
}
