package recost

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type wcsp struct {
	numbered
	text      string
	bound     int64
	functions []wcspFunction
}

type wcspFunction struct {
	scope []int
	table wcspTable
}

type wcspTable struct {
	unlisted int64
	rows     []wcspRow
}

type wcspRow struct {
	values []int
	cost   int64
}

func parseWCSP(text string) (Problem, error) {
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return nil, errors.New("the file is empty")
	}
	in := tokens{rest: fields[1:]}
	variables, _, functions, bound := in.next(), in.next(), in.next(), in.next()
	w := &wcsp{numbered: numbered{sizes: in.list(variables)}, text: text, bound: bound}
	var shared []wcspTable
	for i := int64(0); i < functions && in.err == nil; i++ {
		arity := in.next()
		scope := in.list(max(arity, -arity))
		if slices.ContainsFunc(scope, func(v int) bool { return v < 0 || v >= len(w.sizes) }) {
			return nil, fmt.Errorf("function %d: no such variable in %v", i, scope)
		}
		table, rows := wcspTable{unlisted: in.next()}, in.next()
		if -rows > int64(len(shared)) {
			return nil, fmt.Errorf("function %d: no shared table %d", i, -rows)
		}
		if rows < 0 {
			table = shared[-rows-1]
		}
		for ; rows > 0 && in.err == nil; rows-- {
			table.rows = append(table.rows, wcspRow{in.list(int64(len(scope))), in.next()})
		}
		if arity < 0 {
			shared = append(shared, table)
		}
		w.functions = append(w.functions, wcspFunction{scope, table})
	}
	return w, in.end()
}

func (w *wcsp) Score(assignment Assignment) (Score, error) {
	values, err := w.indexes(assignment)
	if err != nil {
		return Score{}, err
	}
	var total int64
	for _, function := range w.functions {
		cost := function.table.unlisted
		for _, row := range function.table.rows {
			if slices.EqualFunc(function.scope, row.values, func(variable, value int) bool { return values[variable] == value }) {
				cost = row.cost
			}
		}
		if cost >= w.bound-total { // the sum itself could overflow
			return Score{}, nil
		}
		total += cost
	}
	return exactly(total), nil
}

func (w *wcsp) WCSP() (string, error) { return w.text, nil }

func writeWCSPHeader(out *strings.Builder, sizes []int, functions int, bound int64) {
	fmt.Fprintln(out, "converted", len(sizes), slices.Max(append([]int{0}, sizes...)), functions, bound)
	fmt.Fprintln(out, spaced(sizes))
}

func spaced(numbers []int) string { return strings.Trim(fmt.Sprint(numbers), "[]") }
