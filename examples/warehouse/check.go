package main

import "fmt"

// check replays a plan step by step. It shares no logic with the planner's
// moves or collisions, so that a mistake there cannot hide itself.
func check(f *floor, robots []robot, routes []route) error {
	if len(routes) != len(robots) {
		return fmt.Errorf("%d routes for %d robots", len(routes), len(robots))
	}
	for i, r := range routes {
		if len(r) == 0 || r[0] != robots[i].start || r[len(r)-1] != robots[i].goal {
			return fmt.Errorf("robot %d does not go from its start to its goal", i)
		}
	}
	var before map[cell]int
	for step := range lastArrival(routes) + 1 {
		now := map[cell]int{}
		for i, r := range routes {
			from, to := r.at(max(0, step-1)), r.at(step)
			if dx, dy := to.x-from.x, to.y-from.y; dx*dx+dy*dy > 1 || !f.isOpen(to) {
				return fmt.Errorf("robot %d cannot reach (%d, %d) at step %d", i, to.x, to.y, step)
			}
			if other, taken := now[to]; taken {
				return fmt.Errorf("robots %d and %d share (%d, %d) at step %d", other, i, to.x, to.y, step)
			}
			if other, left := before[to]; left && other != i && routes[other].at(step) == from {
				return fmt.Errorf("robots %d and %d swap cells at step %d", i, other, step)
			}
			now[to] = i
		}
		before = now
	}
	return nil
}
