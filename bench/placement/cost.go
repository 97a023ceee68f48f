package main

import (
	"math"
	"slices"

	"meshd/internal/dispatch/dispatchtest"
	"meshd/internal/tasks"
)

const (
	waits = dispatchtest.Waits
	// loadWorth is what a task pays for each attempt beside it, in units of a bond's cost.
	loadWorth = 0.001
)

// added is what task t costs on worker w, given the workers of the tasks before
// it. It is infinite if that breaks a rule.
func added(s tasks.Situation, before []int, t, w int) float64 {
	task, beside := s.Tasks[t], 0
	for _, other := range before[:t] {
		if other == w {
			beside++
		}
	}
	at := slices.IndexFunc(task.Choices, func(c tasks.Choice) bool { return c.Worker == w })
	if at < 0 || beside >= s.Workers[w].Free || slices.ContainsFunc(task.Rivals, func(rival int) bool { return before[rival] != waits }) {
		return math.Inf(1)
	}
	cost := float64(task.Choices[at].Cost) + loadWorth*float64(s.Workers[w].Load+beside)
	for _, tie := range task.Ties {
		if there := before[tie.Task]; there == waits || (there == w) != tie.Apart {
			continue
		}
		if tie.Cost == tasks.Hard {
			return math.Inf(1)
		}
		cost += float64(tie.Cost)
	}
	return cost
}

func costOf(s tasks.Situation, worker []int) (cost float64, started int) {
	for t, w := range worker {
		if w != waits {
			cost, started = cost+added(s, worker, t, w), started+1
		}
	}
	return cost, started
}

// inOrder gives each task in turn the allowed worker of least rank.
func inOrder(s tasks.Situation, rank func(w, load int) int) []int {
	worker, placed := slices.Repeat([]int{waits}, len(s.Tasks)), make([]int, len(s.Workers))
	for t := range worker {
		least := math.MaxInt
		for w, vacancy := range s.Workers {
			if r := rank(w, vacancy.Load+placed[w]); r < least && !math.IsInf(added(s, worker, t, w), 1) {
				worker[t], least = w, r
			}
		}
		if worker[t] != waits {
			placed[worker[t]]++
		}
	}
	return worker
}

func firstFit(s tasks.Situation) []int    { return inOrder(s, func(w, _ int) int { return w }) }
func leastLoaded(s tasks.Situation) []int { return inOrder(s, func(_, load int) int { return load }) }

// optimum is the least cost at which the tasks that start in a given answer can. It
// tries every assignment, but for those whose beginning already costs too much.
func optimum(s tasks.Situation, given []int) float64 {
	best, _ := costOf(s, given)
	worker := slices.Repeat([]int{waits}, len(given))
	var extend func(t int, cost float64)
	extend = func(t int, cost float64) {
		switch {
		case cost >= best:
		case t == len(worker):
			best = cost
		case given[t] == waits:
			extend(t+1, cost)
		default:
			for _, choice := range s.Tasks[t].Choices {
				worker[t] = choice.Worker
				extend(t+1, cost+added(s, worker, t, choice.Worker))
			}
		}
	}
	extend(0, 0)
	return best
}
