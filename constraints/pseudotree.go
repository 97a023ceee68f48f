package constraints

import (
	"slices"

	"meshd/internal/limits"
)

// bucket is one variable's place in DPOP's pseudo-tree: a depth-first tree, in
// which every factor's scope lies on one path from the root.
type bucket struct {
	Var      Var   `msgpack:"v"`
	Parent   Var   `msgpack:"p"` // noVar at the root
	Children []Var `msgpack:"c"`
	// Context is the ancestors that the subtree's cost depends on, leaving out
	// those with only one value.
	Context []Var `msgpack:"x"`
	// Factors are the IDs of those whose deepest variable this is.
	Factors []int32 `msgpack:"f"`
}

const noVar Var = -1

// pseudoTree returns a cluster's buckets, parents first, or nil if DPOP would
// pass its bounds on memory or work.
func (g graph) pseudoTree(c cluster) []bucket {
	buckets, index := g.depthFirst(c)
	for _, f := range c.factors {
		deepest := slices.MaxFunc(g.factors[f].Scope, func(a, b Var) int { return index[a] - index[b] })
		buckets[index[deepest]].Factors = append(buckets[index[deepest]].Factors, f)
	}
	// The allowance for each variable lets a narrow graph be of any length.
	cellsLeft := limits.MaxDPOPCells + limits.DPOPCellsPerVariable*len(buckets)
	stepsLeft := limits.MaxDPOPSteps
	for i := len(buckets) - 1; i >= 0; i-- {
		b := &buckets[i]
		reads := 1 + len(b.Children)
		for _, f := range b.Factors {
			b.Context = append(b.Context, g.factors[f].Scope...)
			reads += len(g.factors[f].Scope)
		}
		for _, child := range b.Children {
			b.Context = append(b.Context, buckets[index[child]].Context...)
		}
		slices.Sort(b.Context)
		b.Context = slices.DeleteFunc(slices.Compact(b.Context), func(v Var) bool {
			return v == b.Var || len(g.domainOf(v)) == 1
		})
		cells := 1
		for _, v := range b.Context {
			if cells *= len(g.domainOf(v)); cells > limits.MaxDPOPCells {
				return nil
			}
		}
		cellsLeft -= cells
		stepsLeft -= cells * len(g.domainOf(b.Var)) * reads
		if cellsLeft < 0 || stepsLeft < 0 {
			return nil
		}
	}
	return buckets
}

// depthFirst goes to well-connected variables first, which keeps contexts small.
func (g graph) depthFirst(c cluster) (buckets []bucket, index map[Var]int) {
	index = make(map[Var]int, len(c.vars))
	unvisited := make(map[int32][]Var, len(c.factors))
	hub := make(map[int32]Var, len(c.factors))
	for _, f := range c.factors {
		unvisited[f] = slices.SortedStableFunc(slices.Values(g.factors[f].Scope), g.byDegree)
		hub[f] = unvisited[f][0]
	}
	type frame struct {
		at      Var
		factors []int32
	}
	var path []frame
	visit := func(v, parent Var) {
		index[v] = len(buckets)
		buckets = append(buckets, bucket{Var: v, Parent: parent})
		leadsTo := func(f int32) Var {
			if rest := unvisited[f]; hub[f] == v && len(rest) > 1 {
				return rest[1]
			}
			return hub[f]
		}
		path = append(path, frame{v, slices.SortedStableFunc(slices.Values(g.factorsOf[v]), func(a, b int32) int {
			return g.byDegree(leadsTo(a), leadsTo(b))
		})})
	}
	visit(slices.MinFunc(c.vars, g.byDegree), noVar)
	for len(path) > 0 {
		top := &path[len(path)-1]
		if len(top.factors) == 0 {
			path = path[:len(path)-1]
			continue
		}
		f := top.factors[0]
		if len(unvisited[f]) == 0 {
			top.factors = top.factors[1:]
			continue
		}
		v := unvisited[f][0]
		unvisited[f] = unvisited[f][1:]
		if _, visited := index[v]; !visited {
			parent := &buckets[index[top.at]]
			parent.Children = append(parent.Children, v)
			visit(v, top.at)
		}
	}
	return buckets, index
}

// proofRound is the first round whose assignment is DPOP's optimum: tables go up
// and choices come down, taking a round whenever they change node.
func proofRound(buckets []bucket, holder []int) int {
	hops, most := make(map[Var]int, len(buckets)), 0
	for _, b := range buckets[1:] {
		hops[b.Var] = hops[b.Parent]
		if holder[b.Var] != holder[b.Parent] {
			hops[b.Var]++
		}
		most = max(most, hops[b.Var])
	}
	return 2*most + 1
}
