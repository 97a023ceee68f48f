package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"

	"meshd/bench/internal/rig"
)

type row struct {
	measure

	ours, theirs []float64
}

func rowsOf(ours, theirs results) (rows []row) {
	for _, m := range measures {
		if len(ours[m.key]) > 0 {
			rows = append(rows, row{m, ours[m.key], theirs[m.key]})
		}
	}
	return rows
}

func (r row) ratio() float64 { return rig.Quantile(r.ours, 0.5) / rig.Quantile(r.theirs, 0.5) }

func (r row) met() bool {
	if r.moreIsBetter {
		return r.ratio() >= r.target
	}
	return r.ratio() <= r.target
}

func printTable(rows []row) {
	rig.PrintHeader("Median (least to most)", "meshd", "etcd", "Ratio", "Target")
	for _, r := range rows {
		if len(r.theirs) == 0 {
			rig.PrintRow(r.title, rig.Spread(r.ours), "not run", "", "")
			continue
		}
		bound, verdict := map[bool]string{true: "≥", false: "≤"}[r.moreIsBetter], map[bool]string{true: "met", false: "**missed**"}[r.met()]
		rig.PrintRow(r.title, rig.Spread(r.ours), rig.Spread(r.theirs), fmt.Sprintf("%.2f", r.ratio()), fmt.Sprintf("%s %v, %s", bound, r.target, verdict))
	}
}

// drawChart gives each measure a pair of bars, on a scale of its own.
func drawChart(rows []row) []byte {
	const left, barWidth, rowHeight, top = 330, 330, 40, 36
	rows = slices.DeleteFunc(rows, func(r row) bool { return len(r.theirs) == 0 })
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 %d" font-family="sans-serif" font-size="13" fill="#222">`+"\n", top+rowHeight*len(rows))
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	svg.WriteString(`<text x="10" y="20">More is better for rates, less for times and memory.</text>` + "\n")
	for i, r := range rows {
		y := top + i*rowHeight
		medians := []float64{rig.Quantile(r.ours, 0.5), rig.Quantile(r.theirs, 0.5)}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+19, html.EscapeString(r.title))
		for n, value := range medians {
			width := barWidth * value / slices.Max(medians)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="13" fill="%s"/><text x="%.1f" y="%d" font-size="12">%s %s</text>`+"\n",
				left, y+15*n, width, []string{"#2563eb", "#9ca3af"}[n], left+width+6, y+15*n+11, []string{"meshd", "etcd"}[n], rig.Figure(value))
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
