package main

import "slices"

// mostCandidates keeps the tables that go to the mesh small.
const mostCandidates = 16

// pair is two robots, the lower number first.
type pair [2]int

// fleet holds the routes that each robot may choose from.
type fleet struct {
	floor      *floor
	robots     []robot
	candidates [][]route
	chosen     []route
	shunned    [][]visit    // by robot, where it was in the way when it went first
	clashes    map[pair]int // how many passes left the pair colliding
}

// newFleet gives each robot its shortest route.
func newFleet(f *floor, robots []robot) *fleet {
	fl := &fleet{floor: f, robots: robots, shunned: make([][]visit, len(robots)), clashes: map[pair]int{}}
	for _, r := range robots {
		shortest := findRoute(f, r, newTraffic())
		fl.candidates, fl.chosen = append(fl.candidates, []route{shortest}), append(fl.chosen, shortest)
	}
	return fl
}

func (fl *fleet) conflicts() []pair {
	var found []pair
	for b := range fl.chosen {
		for a := range b {
			if _, collide := fl.chosen[a].collision(fl.chosen[b]); collide {
				found = append(found, pair{a, b})
			}
		}
	}
	return found
}

// widen plans new candidates for two robots that collide, with each going first in turn.
func (fl *fleet) widen(p pair) {
	fl.clashes[p]++
	fl.giveWay(p[0], p[1])
	fl.giveWay(p[1], p[0])
}

// giveWay plans a route for leader that ignores follower, and one for follower
// around it. If they still collide, as in a corridor where the follower cannot
// reach the bay in time, the leader shuns that spot from then on.
func (fl *fleet) giveWay(leader, follower int) {
	around := fl.trafficWithout(leader, follower)
	for _, v := range fl.shunned[leader] {
		around.addVisit(v)
	}
	first := findRoute(fl.floor, fl.robots[leader], around)
	if first == nil {
		first = fl.chosen[leader]
	}
	fl.offer(leader, first)
	around = fl.trafficWithout(leader, follower)
	around.addRoute(first)
	second := findRoute(fl.floor, fl.robots[follower], around)
	if second == nil {
		return
	}
	fl.offer(follower, second)
	if step, collide := first.collision(second); collide {
		fl.shunned[leader] = append(fl.shunned[leader], visit{first.at(step), step})
	}
}

func (fl *fleet) trafficWithout(a, b int) *traffic {
	t := newTraffic()
	for i, r := range fl.chosen {
		if i != a && i != b {
			t.addRoute(r)
		}
	}
	return t
}

// offer adds a candidate, in place of the oldest that is not chosen if there are too many.
func (fl *fleet) offer(robot int, r route) {
	if fl.position(robot, r) >= 0 {
		return
	}
	if len(fl.candidates[robot]) == mostCandidates {
		oldest := 0
		if fl.position(robot, fl.chosen[robot]) == 0 {
			oldest = 1
		}
		fl.candidates[robot] = slices.Delete(fl.candidates[robot], oldest, oldest+1)
	}
	fl.candidates[robot] = append(fl.candidates[robot], r)
}

func (fl *fleet) position(robot int, r route) int {
	return slices.IndexFunc(fl.candidates[robot], func(candidate route) bool { return slices.Equal(candidate, r) })
}
