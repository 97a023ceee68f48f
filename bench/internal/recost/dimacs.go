package recost

import (
	"fmt"
	"slices"
	"strings"
)

type colouring struct {
	numbered
	colors int
	edges  [][2]int // distinct, with vertices counted from 0
}

func parseDIMACS(text string, colors int) (Problem, error) {
	graph, seen := &colouring{numbered: numbered{first: 1}, colors: colors}, map[[2]int]bool{}
	for line := range strings.Lines(text) {
		var err error
		switch line[0] {
		case 'p':
			var kind string
			var vertices uint
			_, err = fmt.Sscanf(line, "p %s %d", &kind, &vertices)
			graph.sizes = slices.Repeat([]int{colors}, int(vertices))
		case 'e':
			var u, v int
			_, err = fmt.Sscanf(line, "e %d %d", &u, &v)
			edge := [2]int{min(u, v) - 1, max(u, v) - 1}
			if edge[0] < 0 || edge[1] >= len(graph.sizes) {
				return nil, fmt.Errorf("%q: no such vertex", line)
			}
			if !seen[edge] {
				seen[edge], graph.edges = true, append(graph.edges, edge)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
	}
	return graph, nil
}

func (c *colouring) Score(assignment Assignment) (Score, error) {
	colours, err := c.indexes(assignment)
	if err != nil {
		return Score{}, err
	}
	var conflicts int64
	for _, edge := range c.edges {
		if colours[edge[0]] == colours[edge[1]] {
			conflicts++
		}
	}
	return exactly(conflicts), nil
}

func (c *colouring) WCSP() (string, error) {
	var out strings.Builder
	writeWCSPHeader(&out, c.sizes, len(c.edges), int64(len(c.edges))+1)
	for _, edge := range c.edges {
		fmt.Fprintln(&out, 2, edge[0], edge[1], 0, c.colors)
		for colour := range c.colors {
			fmt.Fprintln(&out, colour, colour, 1)
		}
	}
	return out.String(), nil
}
