package place

import (
	"strings"
	"testing"

	"meshd/constraints"
)

func FuzzRead(f *testing.F) {
	f.Add(`
hosts: {a: {capacity: {cpu: 0.3}, labels: [gpu, zone=a]}, b: }
tasks:
  t1: &small {uses: {cpu: 0.1}, needs: [gpu], cost: {a: -0.1}}
  t2: {<<: *small, needs: [zone]}
  t3:
crowding: 0.5
together: [{tasks: [t1, t3]}]
apart: [{tasks: [t1, t2, t3], cost: 1e12}]
`)
	f.Add(`{"tasks": {"t": {"needs": ["tpu"], "cost": {"down": 1}}}}`)
	f.Add("tasks: &all {t: {<<: *all}}")
	f.Add("tasks: {t: &t {<<: [*t, *t]}}\n---\n")
	f.Add(`tasks: {"a\nb": {cost: {"c\nd": 1e-999}}}`)
	nodes := []Node{{Name: "up", Labels: []string{"gpu"}}, {Name: "down", Down: true}}
	f.Fuzz(func(t *testing.T, text string) {
		placement, err := Read("p.yaml", strings.NewReader(text), nodes)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "p.yaml:") {
				t.Fatalf("%q does not name the file", err)
			}
			return
		}
		result, err := constraints.Solve(t.Context(), placement.Problem, constraints.Options{MaxRounds: 2}, nil)
		if err != nil {
			t.Fatalf("it was read, and cannot be solved: %v", err)
		}
		if len(placement.Impossible) > 0 && result.Status == constraints.Optimal {
			t.Fatalf("%v is optimal, though %q", result.Assignment, placement.Impossible)
		}
	})
}
