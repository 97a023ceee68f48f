package main

import (
	"fmt"
	"strings"
)

// wcsp writes the choice of routes as a problem. Robot i is variable i, and its
// values are its candidates, each at the cost of its steps.
//
// A collision is fined, not forbidden, because the candidates may not yet allow
// a plan without one. The fine outweighs all detours together, and grows for a
// pair that keeps colliding, which moves the conflict to robots with more room.
func (fl *fleet) wcsp() string {
	var domains, functions []string
	fine := 1
	for robot, routes := range fl.candidates {
		var tuples []string
		shortest, longest := routes[0].steps(), 0
		for i, r := range routes {
			tuples = append(tuples, fmt.Sprintln(i, r.steps()))
			shortest, longest = min(shortest, r.steps()), max(longest, r.steps())
		}
		fine += longest - shortest
		domains = append(domains, fmt.Sprint(len(routes)))
		functions = append(functions, fmt.Sprintf("1 %d 0 %d\n%s", robot, len(tuples), strings.Join(tuples, "")))
	}
	for b := range fl.candidates {
		for a := range b {
			if tuples := collidingTuples(fl.candidates[a], fl.candidates[b], fine*(1+fl.clashes[pair{a, b}])); tuples != nil {
				functions = append(functions, fmt.Sprintf("2 %d %d 0 %d\n%s", a, b, len(tuples), strings.Join(tuples, "")))
			}
		}
	}
	const neverReached = int64(1) << 60
	return fmt.Sprintln("warehouse", len(domains), mostCandidates, len(functions), neverReached) +
		strings.Join(domains, " ") + "\n" + strings.Join(functions, "")
}

func collidingTuples(first, second []route, fine int) []string {
	var tuples []string
	for i, a := range first {
		for j, b := range second {
			if _, collide := a.collision(b); collide {
				tuples = append(tuples, fmt.Sprintln(i, j, fine))
			}
		}
	}
	return tuples
}
