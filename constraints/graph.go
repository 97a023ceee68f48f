package constraints

import (
	"cmp"
	"slices"
)

// graph is a problem's factor graph. It is never expanded into pairs of
// variables, so walking it is linear even when one factor spans them all.
type graph struct {
	*Problem
	factorsOf [][]int32
}

func newGraph(p *Problem) graph {
	g := graph{p, make([][]int32, len(p.variables))}
	for i := range p.factors {
		for _, v := range p.factors[i].Scope {
			g.factorsOf[v] = append(g.factorsOf[v], int32(i))
		}
	}
	return g
}

// cluster is a connected component: a problem of its own.
type cluster struct {
	vars    []Var   // breadth first, so that a stretch of them is close together
	factors []int32 // ascending
}

func (g graph) clusters() []cluster {
	var clusters []cluster
	seenVar, seenFactor := make([]bool, len(g.variables)), make([]bool, len(g.factors))
	for first := range g.variables {
		if seenVar[first] {
			continue
		}
		seenVar[first] = true
		c := cluster{vars: []Var{Var(first)}}
		for next := 0; next < len(c.vars); next++ {
			for _, f := range g.factorsOf[c.vars[next]] {
				if seenFactor[f] {
					continue
				}
				seenFactor[f] = true
				c.factors = append(c.factors, f)
				for _, v := range g.factors[f].Scope {
					if !seenVar[v] {
						seenVar[v] = true
						c.vars = append(c.vars, v)
					}
				}
			}
		}
		slices.Sort(c.factors)
		clusters = append(clusters, c)
	}
	return clusters
}

// partition deals out equal stretches of the clusters, laid end to end. Two
// nodes therefore share at most one cluster, which Link relies on.
func partition(clusters []cluster, variables, nodes int) (holder []int) {
	holder = make([]int, variables)
	nodes = min(nodes, variables)
	dealt := 0
	for _, c := range clusters {
		for _, v := range c.vars {
			holder[v] = dealt * nodes / variables
			dealt++
		}
	}
	return holder
}

// shape is what the heuristics know of a cluster beyond their own neighbourhood.
type shape struct {
	// Floor is a score that no assignment is below.
	Floor score `msgpack:"f"`
	// Unit is the median change that a move makes to a factor's soft cost.
	Unit float64 `msgpack:"u"`
	// Hard is a price that no move's change of soft cost reaches.
	Hard float64 `msgpack:"h"`
	// Clauses is set if all factors with a soft cost are alike and either met or
	// not, as in colouring: the search then has no costs to trade off.
	Clauses bool `msgpack:"c"`
}

func (g graph) shape(c cluster) shape {
	s := shape{Unit: 1, Clauses: true}
	var steps []float64
	for _, i := range c.factors {
		f := &g.factors[i]
		e := f.rule.extent(f)
		s.Floor = s.Floor.plus(e.least)
		s.Hard += e.magnitude
		if e.step > 0 {
			steps = append(steps, e.step)
			s.Clauses = s.Clauses && f.Match != nil && e.step == steps[0]
		}
	}
	s.Hard = 8*s.Hard + 1
	if len(steps) > 0 {
		slices.Sort(steps)
		s.Unit = steps[len(steps)/2]
	}
	return s
}

// byDegree orders variables with the most factors first.
func (g graph) byDegree(a, b Var) int {
	return cmp.Compare(len(g.factorsOf[b]), len(g.factorsOf[a]))
}
