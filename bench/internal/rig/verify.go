package rig

import (
	"fmt"

	"meshd/api"
	"meshd/bench/internal/recost"
)

// Verify re-costs an answer, and fails if its cost or status says something else.
// An answer that breaks a hard constraint has no cost to compare.
func Verify(problem recost.Problem, answer api.SolveResult) (recost.Score, error) {
	assignment := recost.Assignment{}
	for name, value := range answer.Assignment {
		assignment[name] = value.Text
	}
	score, err := problem.Score(assignment)
	if err != nil {
		return score, fmt.Errorf("re-cost: %w", err)
	}
	saidFeasible := answer.Status == api.SolveOptimal || answer.Status == api.SolveFeasible
	if saidFeasible != score.Feasible() || saidFeasible && (answer.Violations != 0 || !score.Equals(answer.Cost.String())) {
		return score, fmt.Errorf("reported %s at %s with %d violations, but the file gives %s", answer.Status, answer.Cost, answer.Violations, score)
	}
	return score, nil
}
