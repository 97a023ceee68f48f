package rig

import (
	"encoding/json"
	"testing"

	"meshd/api"
	"meshd/bench/internal/recost"
)

func TestVerifyCatchesAWrongCostOrStatus(t *testing.T) {
	// One job, which costs 4 on agent 0 and does not fit on agent 1.
	problem, err := recost.Parse("gap", "2 1  4 1  1 9  5 5", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		agent  string
		status api.SolveStatus
		cost   json.Number
		honest bool
	}{
		{"0", api.SolveFeasible, "4", true},
		{"1", api.SolveUnknown, "1", true},
		{"0", api.SolveOptimal, "3", false},
		{"0", api.SolveUnknown, "4", false},
		{"1", api.SolveFeasible, "1", false},
		{"2", api.SolveUnknown, "0", false},
	} {
		answer := api.SolveResult{Status: c.status, Cost: c.cost, Assignment: map[string]api.Value{"0": {Text: c.agent}}}
		if _, err := Verify(problem, answer); (err == nil) != c.honest {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
