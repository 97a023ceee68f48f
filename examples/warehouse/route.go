package main

// route is a robot's cell at each step. The robot then stays on the last.
type route []cell

func (r route) at(step int) cell { return r[min(step, len(r)-1)] }

func (r route) steps() int { return len(r) - 1 }

// collision finds the first step after which two robots share a cell or have swapped cells.
func (r route) collision(other route) (step int, found bool) {
	for step := 1; step < max(len(r), len(other)); step++ {
		if r.at(step) == other.at(step) || r.at(step) == other.at(step-1) && r.at(step-1) == other.at(step) {
			return step, true
		}
	}
	return 0, false
}

// visit is a cell at a step.
type visit struct {
	cell
	step int
}

// move is an arrival, and the cell that it came from.
type move struct {
	from cell
	to   visit
}

// traffic is what a new route should keep clear of.
type traffic struct {
	visits    map[visit]int
	moves     map[move]int
	parked    map[cell]int // from this step on
	lastVisit map[cell]int
	settled   int // after this step nothing changes
}

func newTraffic() *traffic {
	return &traffic{visits: map[visit]int{}, moves: map[move]int{}, parked: map[cell]int{}, lastVisit: map[cell]int{}}
}

func (t *traffic) addVisit(v visit) {
	t.visits[v]++
	t.lastVisit[v.cell] = max(t.lastVisit[v.cell], v.step)
	t.settled = max(t.settled, v.step)
}

func (t *traffic) addRoute(r route) {
	for step := 1; step < len(r); step++ {
		t.addVisit(visit{r[step], step})
		if r[step] != r[step-1] {
			t.moves[move{r[step-1], visit{r[step], step}}]++
		}
	}
	t.parked[r[r.steps()]] = len(r)
}

// bumps counts the collisions of one move.
func (t *traffic) bumps(m move) int {
	count := t.visits[m.to] + t.moves[move{m.to.cell, visit{m.from, m.to.step}}]
	if since, parked := t.parked[m.to.cell]; parked && m.to.step >= since {
		count++
	}
	return count
}

// bumpsAfter counts the collisions of a robot that parks.
func (t *traffic) bumpsAfter(v visit) int {
	count := 0
	for step := v.step + 1; step <= t.lastVisit[v.cell]; step++ {
		count += t.visits[visit{v.cell, step}]
	}
	return count
}
