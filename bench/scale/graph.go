package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	// Three colours leave conflicts at this density, so no solve ends before its round limit.
	colors         = 3
	edgesPerVertex = 3
	leastVertices  = 100
)

// sparseGraph is a ring, which connects it, with random chords. Chords have no
// locality, so however the graph is dealt out, many edges run between nodes.
func sparseGraph(vertices int) string {
	random, seen := rand.New(rand.NewPCG(1, 1)), map[[2]int]bool{}
	var text strings.Builder
	fmt.Fprintln(&text, "p edge", vertices, edgesPerVertex*vertices)
	add := func(u, v int) {
		if edge := [2]int{min(u, v), max(u, v)}; u != v && !seen[edge] {
			seen[edge] = true
			fmt.Fprintln(&text, "e", u+1, v+1)
		}
	}
	for v := range vertices {
		add(v, (v+1)%vertices)
	}
	for len(seen) < edgesPerVertex*vertices {
		add(random.IntN(vertices), random.IntN(vertices))
	}
	return text.String()
}
