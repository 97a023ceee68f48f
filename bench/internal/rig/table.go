package rig

import (
	"fmt"
	"slices"
	"strings"
)

// PrintHeader starts a Markdown table.
func PrintHeader(titles ...string) {
	fmt.Println()
	PrintRow(titles...)
	PrintRow(slices.Repeat([]string{"---"}, len(titles))...)
}

// PrintRow adds to the table at once, so that a long run shows as it goes.
func PrintRow(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

// Spread gives the median of some figures and, if they differ, their range.
func Spread(values []float64) string {
	median, least, most := Figure(Quantile(values, 0.5)), Quantile(values, 0), Quantile(values, 1)
	if least == most {
		return median
	}
	return fmt.Sprintf("%s (%s to %s)", median, Figure(least), Figure(most))
}
