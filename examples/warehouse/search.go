package main

import (
	"cmp"
	"container/heap"
	"slices"
)

// searchLimit bounds the states of one search, on top of one for each cell.
const searchLimit = 300_000

// trail is the end of a partial route.
type trail struct {
	visit
	before   *trail
	bumps    int
	estimate int // of the whole route's steps
	distance int
	parked   bool
}

func (t *trail) route() route {
	var r route
	for ; t != nil; t = t.before {
		r = append(r, t.cell)
	}
	slices.Reverse(r)
	return r
}

// findRoute is A* over cells and steps, for the fewest collisions and then the
// earliest arrival. It returns nil at the search's limit, which it cannot reach
// without traffic.
func findRoute(f *floor, r robot, around *traffic) route {
	distances := f.distancesTo(r.goal)
	open := &frontier{{visit: visit{r.start, 0}}}
	seen := map[visit]bool{}
	for open.Len() > 0 && len(seen) < searchLimit+len(f.open) {
		t := heap.Pop(open).(*trail)
		if t.parked {
			return t.route()
		}
		state := visit{t.cell, min(t.step, around.settled)}
		if seen[state] {
			continue
		}
		seen[state] = true
		if t.cell == r.goal {
			parked := *t
			parked.parked, parked.bumps = true, t.bumps+around.bumpsAfter(t.visit)
			heap.Push(open, &parked)
		}
		for _, c := range f.choices(t.cell) {
			next, distance := visit{c, t.step + 1}, int(distances[f.index(c)])
			heap.Push(open, &trail{
				visit: next, before: t, bumps: t.bumps + around.bumps(move{t.cell, next}),
				estimate: max(next.step+distance, around.lastVisit[r.goal]), distance: distance,
			})
		}
	}
	return nil
}

// frontier is a heap with the most promising trail first.
type frontier []*trail

func (f *frontier) Len() int      { return len(*f) }
func (f *frontier) Swap(i, j int) { (*f)[i], (*f)[j] = (*f)[j], (*f)[i] }
func (f *frontier) Push(t any)    { *f = append(*f, t.(*trail)) }

func (f *frontier) Less(i, j int) bool {
	a, b := (*f)[i], (*f)[j]
	return cmp.Or(a.bumps-b.bumps, a.estimate-b.estimate, a.distance-b.distance, a.step-b.step) < 0
}

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}
