package recost

import (
	"fmt"
	"slices"
	"strings"
)

// gap is a generalised assignment problem: its variables are jobs, its values agents.
type gap struct {
	numbered
	costs, weights []int // agent by agent
	capacities     []int
}

func parseGAP(text string) (Problem, error) {
	in := tokens{rest: strings.Fields(text)}
	agents, jobs := in.next(), in.next()
	g := &gap{costs: in.list(agents * jobs), weights: in.list(agents * jobs), capacities: in.list(agents)}
	if err := in.end(); err != nil {
		return nil, err
	}
	g.sizes = slices.Repeat([]int{int(agents)}, int(max(jobs, 0)))
	return g, nil
}

func (g *gap) Score(assignment Assignment) (Score, error) {
	agents, err := g.indexes(assignment)
	if err != nil {
		return Score{}, err
	}
	var cost int64
	room := slices.Clone(g.capacities)
	for job, agent := range agents {
		cost += int64(g.costs[agent*len(agents)+job])
		room[agent] -= g.weights[agent*len(agents)+job]
	}
	if slices.ContainsFunc(room, func(left int) bool { return left < 0 }) {
		return Score{}, nil
	}
	return exactly(cost), nil
}

// WCSP is the usual 0-1 model, in toulbar2's knapsack functions: a variable for each
// agent and job, in the order of costs. Each job's costs are shifted to start at 0.
func (g *gap) WCSP() (string, error) {
	var body strings.Builder
	agents, jobs, bound := len(g.capacities), len(g.sizes), int64(1)
	atLeast := func(least int, scope, weights []int) {
		fmt.Fprintln(&body, len(scope), spaced(scope), -1, "knapsack", least, spaced(weights))
	}
	for job := range jobs {
		scope, costs := make([]int, agents), make([]int, agents)
		for agent := range agents {
			scope[agent], costs[agent] = agent*jobs+job, g.costs[agent*jobs+job]
		}
		least := slices.Min(costs)
		bound += int64(slices.Max(costs) - least)
		for agent, variable := range scope {
			fmt.Fprintf(&body, "1 %d 0 1\n1 %d\n", variable, costs[agent]-least)
		}
		atLeast(1, scope, slices.Repeat([]int{1}, agents))
		atLeast(-1, scope, slices.Repeat([]int{-1}, agents))
	}
	for agent, capacity := range g.capacities {
		scope, weights := make([]int, jobs), make([]int, jobs)
		for job := range jobs {
			scope[job], weights[job] = agent*jobs+job, -g.weights[agent*jobs+job]
		}
		atLeast(-capacity, scope, weights)
	}
	var out strings.Builder
	writeWCSPHeader(&out, slices.Repeat([]int{2}, len(g.costs)), len(g.costs)+2*jobs+agents, bound)
	return out.String() + body.String(), nil
}

func (g *gap) Decode(chosen []int) (Assignment, error) {
	if len(chosen) != len(g.costs) {
		return nil, fmt.Errorf("%d values for %d variables", len(chosen), len(g.costs))
	}
	agents := slices.Repeat([]int{-1}, len(g.sizes))
	for variable, value := range chosen {
		if value == 1 {
			agents[variable%len(agents)] = variable / len(agents)
		}
	}
	return g.numbered.Decode(agents)
}
