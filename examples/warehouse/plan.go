package main

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"meshd/api"
	"meshd/client"
)

// planner has the mesh choose among candidates until no conflict remains.
type planner struct {
	mesh           *client.Client
	passes, rounds int
	seed           uint64
	log            io.Writer
}

func (p planner) plan(ctx context.Context, f *floor, robots []robot) ([]route, error) {
	fl := newFleet(f, robots)
	conflicts := fl.conflicts()
	fmt.Fprintf(p.log, "shortest routes: steps %d, conflicts %d\n", totalSteps(fl.chosen), len(conflicts))
	for pass := 1; len(conflicts) > 0; pass++ {
		if pass > p.passes {
			return nil, fmt.Errorf("robots %d and %d still collide after %d passes; there may be no plan, or more -passes may find one",
				conflicts[0][0], conflicts[0][1], p.passes)
		}
		for _, conflict := range conflicts {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			fl.widen(conflict)
		}
		result, err := p.choose(ctx, fl)
		if err != nil {
			return nil, err
		}
		conflicts = fl.conflicts()
		fmt.Fprintf(p.log, "pass %d: steps %d, conflicts %d (%s, nodes %d, messages %d)\n",
			pass, totalSteps(fl.chosen), len(conflicts), result.Algorithm, len(result.Nodes), result.Messages)
	}
	return fl.chosen, nil
}

// choose solves on the mesh, starting from the routes chosen before.
func (p planner) choose(ctx context.Context, fl *fleet) (api.SolveResult, error) {
	request := api.SolveRequest{Name: "routes", Format: "wcsp", Text: fl.wcsp(), MaxRounds: p.rounds, Seed: p.seed, Start: map[string]api.Value{}}
	for robot, r := range fl.chosen {
		request.Start[strconv.Itoa(robot)] = api.Value{Text: strconv.Itoa(fl.position(robot, r)), Numeric: true}
	}
	result, err := p.mesh.Solve(ctx, request, nil)
	if err != nil {
		return result, fmt.Errorf("choose routes: %w", err)
	}
	for robot, routes := range fl.candidates {
		value := result.Assignment[strconv.Itoa(robot)].Text
		choice, err := strconv.Atoi(value)
		if err != nil || choice < 0 || choice >= len(routes) {
			return result, fmt.Errorf("the mesh gave robot %d the route %q, which it does not have", robot, value)
		}
		fl.chosen[robot] = routes[choice]
	}
	return result, nil
}

func totalSteps(routes []route) int {
	total := 0
	for _, r := range routes {
		total += r.steps()
	}
	return total
}

func lastArrival(routes []route) int {
	last := 0
	for _, r := range routes {
		last = max(last, r.steps())
	}
	return last
}
