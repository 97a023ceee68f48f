package constraints

import (
	"cmp"
	"container/heap"
	"maps"
	"math"
	"slices"
)

// widestFactor is the most variables with a choice that a factor may have for
// elimination to be tried: its table alone would pass every bound.
const widestFactor = 24

// sketch is a cluster's variables, joined where they share a factor, while they
// are taken out one at a time. Its indexes are those of cluster.vars.
type sketch struct {
	vars       []Var
	bits       []int64 // log2 of each domain's size, in units of 1/bitUnit
	neighbours []map[int32]bool
	width      []int64 // each one's neighbours' bits, added up
	gone       []bool
}

const bitUnit = 1 << 16

func bitsOf(count int) int64 { return int64(math.Log2(float64(count)) * bitUnit) }

// sketch leaves out the variables with one value. It is nil if a factor is too wide.
func (g *graph) sketch(c cluster) *sketch {
	n := len(c.vars)
	s := &sketch{vars: c.vars, bits: make([]int64, n), neighbours: make([]map[int32]bool, n), width: make([]int64, n), gone: make([]bool, n)}
	for i, v := range c.vars {
		s.bits[i], s.neighbours[i] = bitsOf(len(g.domainOf(v))), map[int32]bool{}
		s.gone[i] = s.bits[i] == 0
	}
	var scope []int32
	for _, f := range c.factors {
		scope = scope[:0]
		for _, v := range g.factors[f].Scope {
			if i := g.place[v]; !s.gone[i] {
				scope = append(scope, i)
			}
		}
		if len(scope) > widestFactor {
			return nil
		}
		s.joinAll(scope)
	}
	return s
}

func (s *sketch) clone() *sketch {
	twin := &sketch{vars: s.vars, bits: s.bits, width: slices.Clone(s.width), gone: slices.Clone(s.gone)}
	for _, set := range s.neighbours {
		twin.neighbours = append(twin.neighbours, maps.Clone(set))
	}
	return twin
}

func (s *sketch) joinAll(group []int32) {
	for at, a := range group {
		for _, b := range group[:at] {
			if !s.neighbours[a][b] {
				s.neighbours[a][b], s.neighbours[b][a] = true, true
				s.width[a] += s.bits[b]
				s.width[b] += s.bits[a]
			}
		}
	}
}

func (s *sketch) around(i int32) []int32 { return slices.Sorted(maps.Keys(s.neighbours[i])) }

// remove returns the neighbours that the variable had.
func (s *sketch) remove(i int32) []int32 {
	around := s.around(i)
	for _, other := range around {
		delete(s.neighbours[other], i)
		s.width[other] -= s.bits[i]
	}
	s.gone[i], s.neighbours[i] = true, nil
	return around
}

// fill counts the pairs that eliminating a variable would join.
func (s *sketch) fill(i int32) (pairs int) {
	around := s.around(i)
	for at, a := range around {
		for _, b := range around[:at] {
			if !s.neighbours[a][b] {
				pairs++
			}
		}
	}
	return pairs
}

// eliminate uses up the sketch, taking the variable of least rank first and joining
// its neighbours. While fits refuses that variable, spare names a neighbour to
// leave out of the order instead; with no spare, there is no order.
func (s *sketch) eliminate(rank func(int32) float64, fits func(int32) bool, spare func(around []int32) int32) (order []Var, found bool) {
	ranks, queue := make([]float64, len(s.vars)), &rankQueue{}
	review := func(group ...int32) {
		for _, i := range group {
			ranks[i] = rank(i)
			heap.Push(queue, ranked{i, ranks[i]})
		}
	}
	for i := range int32(len(s.vars)) {
		if !s.gone[i] {
			review(i)
		}
	}
	for queue.Len() > 0 {
		next := heap.Pop(queue).(ranked)
		if s.gone[next.index] || next.rank != ranks[next.index] {
			continue
		}
		for len(s.neighbours[next.index]) > 0 && !fits(next.index) {
			if spare == nil {
				return nil, false
			}
			review(s.remove(spare(s.around(next.index)))...)
		}
		around := s.remove(next.index)
		s.joinAll(around)
		review(around...)
		order = append(order, s.vars[next.index])
	}
	return order, true
}

type ranked struct {
	index int32
	rank  float64
}

type rankQueue []ranked

func (q *rankQueue) Len() int      { return len(*q) }
func (q *rankQueue) Swap(i, j int) { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *rankQueue) Push(item any) { *q = append(*q, item.(ranked)) }

func (q *rankQueue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.index, b.index)) < 0
}

func (q *rankQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
