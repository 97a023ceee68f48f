package recost

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// WCSP writes costs in millionths, negated for max, and shifts each table to start at 0.
func (p *pydcop) WCSP() (string, error) {
	tables, err := p.tables(p.domains)
	if err != nil {
		return "", err
	}
	bound := 1.0
	for _, t := range tables {
		bound += p.normalise(t.costs)
	}
	sizes := make([]int, len(p.names))
	for i, name := range p.names {
		sizes[i] = len(p.domains[name])
	}
	var out strings.Builder
	writeWCSPHeader(&out, sizes, len(tables), int64(bound))
	for _, t := range tables {
		scope := make([]int, len(t.scope))
		for i, name := range t.scope {
			scope[i], _ = slices.BinarySearch(p.names, name)
		}
		if len(scope) == 0 {
			fmt.Fprintln(&out, 0, int64(min(t.costs[0], bound)), 0)
			continue
		}
		fmt.Fprintln(&out, len(scope), spaced(scope), 0, len(t.costs))
		row := 0
		for tuple := range p.domains.tuples(t.scope) {
			fmt.Fprintln(&out, spaced(tuple), int64(min(t.costs[row], bound)))
			row++
		}
	}
	return out.String(), nil
}

// normalise rewrites costs as WCSP describes, and returns the greatest that is finite.
func (p *pydcop) normalise(costs []float64) (greatest float64) {
	scale := 1e6
	if p.maximise {
		scale = -scale
	}
	for i, cost := range costs {
		if costs[i] = math.Round(cost * scale); math.IsInf(cost, 0) {
			costs[i] = math.Inf(1)
		}
	}
	least := slices.Min(costs)
	for i, cost := range costs {
		if !math.IsInf(cost, 0) {
			costs[i] -= least
			greatest = max(greatest, costs[i])
		}
	}
	return greatest
}

func (p *pydcop) Decode(indexes []int) (Assignment, error) {
	if len(indexes) != len(p.names) {
		return nil, fmt.Errorf("%d values for %d variables", len(indexes), len(p.names))
	}
	assignment := Assignment{}
	for i, name := range p.names {
		if indexes[i] < 0 || indexes[i] >= len(p.domains[name]) {
			return nil, fmt.Errorf("variable %s has no value %d", name, indexes[i])
		}
		assignment[name] = p.domains[name][indexes[i]].Text
	}
	return assignment, nil
}
