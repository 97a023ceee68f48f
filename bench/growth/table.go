package main

import (
	"fmt"
	"slices"

	"meshd/bench/internal/rig"
)

// line is one measure: for each size, every round's figure.
type line struct {
	title   string
	figures [2][]float64
}

// table collects the lines of one benchmark.
type table struct {
	lines  []*line
	column int // of the size that is being measured
}

func (t *table) note(title string, figure float64) {
	at := slices.IndexFunc(t.lines, func(l *line) bool { return l.title == title })
	if at < 0 {
		at, t.lines = len(t.lines), append(t.lines, &line{title: title})
	}
	t.lines[at].figures[t.column] = append(t.lines[at].figures[t.column], figure)
}

func (t *table) print() {
	for _, l := range t.lines {
		cells := []string{l.title, "", "", ""}
		var medians [2]float64
		for i, figures := range l.figures {
			if medians[i] = rig.Quantile(figures, 0.5); len(figures) > 0 {
				cells[1+i] = rig.Spread(figures)
			}
		}
		if medians[0] != 0 && len(l.figures[1]) > 0 {
			cells[3] = fmt.Sprintf("%.2f", medians[1]/medians[0])
		}
		rig.PrintRow(cells...)
	}
}

// tabulate lets the sizes take turns, and prints what measure notes.
func tabulate(sizes []int, measure func(size int, into *table) error) error {
	into := new(table)
	for range *rounds {
		for column, size := range sizes {
			into.column = column
			if err := measure(size, into); err != nil {
				return err
			}
		}
	}
	into.print()
	return nil
}
