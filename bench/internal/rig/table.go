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
