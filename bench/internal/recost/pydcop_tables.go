package recost

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// table is a constraint's costs, in the order of its scope's tuples.
type table struct {
	scope []string
	costs []float64
}

// tuples yields each combination of value indexes, the last changing fastest, in one reused slice.
func (d domains) tuples(scope []string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		tuple := make([]int, len(scope))
		for yield(tuple) {
			i := len(tuple) - 1
			for ; i >= 0 && tuple[i] == len(d[scope[i]])-1; i-- {
				tuple[i] = 0
			}
			if i < 0 {
				return
			}
			tuple[i]++
		}
	}
}

// listing is an extensional constraint.
type listing struct {
	scope    []string
	costs    map[string]float64 // by the tuple's values, joined with spaces
	unlisted *float64           // nil without a default
}

func parseListing(constraint pydcopConstraint) (listing, error) {
	l := listing{scope: []string{constraint.Variables.Value}, costs: map[string]float64{}, unlisted: constraint.Default}
	if constraint.Variables.Kind != yaml.ScalarNode {
		if err := constraint.Variables.Decode(&l.scope); err != nil {
			return l, err
		}
	}
	for pair := range slices.Chunk(constraint.Values.Content, 2) {
		cost, err := strconv.ParseFloat(strings.Replace(pair[0].Value, ".inf", "inf", 1), 64)
		if err != nil {
			return l, err
		}
		for tuple := range strings.SplitSeq(pair[len(pair)-1].Value, "|") {
			l.costs[strings.Join(strings.Fields(tuple), " ")] = cost
		}
	}
	return l, nil
}

func (l listing) table(values domains) (table, error) {
	if slices.ContainsFunc(l.scope, func(name string) bool { return values[name] == nil }) {
		return table{}, fmt.Errorf("no such variable in %v", l.scope)
	}
	t, texts := table{scope: l.scope}, make([]string, len(l.scope))
	for tuple := range values.tuples(l.scope) {
		for i, index := range tuple {
			texts[i] = values[l.scope[i]][index].Text
		}
		cost, listed := l.costs[strings.Join(texts, " ")]
		if !listed {
			if l.unlisted == nil {
				return table{}, fmt.Errorf("%v has no cost for %v, and no default", l.scope, texts)
			}
			cost = *l.unlisted
		}
		t.costs = append(t.costs, cost)
	}
	return t, nil
}
