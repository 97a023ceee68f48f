package place

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"meshd/constraints"
)

// recost prices an assignment pair by pair, as the docs define it.
func recost(f *file, on map[string]string) (cost int64, feasible bool) {
	feasible = true
	used := map[string]int64{}
	for i, t := range f.tasks {
		h := f.hostAt[on[t.name]]
		cost += t.costs[h] + f.movingCost(&t, h)
		used[on[t.name]] += t.uses["cpu"]
		feasible = feasible && used[on[t.name]] <= f.hosts[h].capacity["cpu"] && f.hosts[h].offers(t.needs)
		for _, other := range f.tasks[:i] {
			if on[other.name] == on[t.name] {
				cost += f.crowding
			}
		}
	}
	for n, g := range slices.Concat(f.together, f.apart) {
		for i, a := range g.tasks {
			for _, b := range g.tasks[:i] {
				if split := on[f.tasks[a].name] != on[f.tasks[b].name]; split != (n < len(f.together)) {
					continue
				}
				if g.cost == constraints.Forbidden {
					feasible = false
				} else {
					cost += g.cost
				}
			}
		}
	}
	return cost, feasible
}

func randomPlacement(t *testing.T, r *rand.Rand) *Placement {
	t.Helper()
	cost := func() string { return Decimal(r.Int64N(6*Scale) - Scale) }
	text := "hosts: {a: {capacity: {cpu: 4}, labels: [gpu]}, b: &h {capacity: {cpu: 3}}, c: *h}\ncrowding: 0.300001\ntasks:\n"
	previous := map[string]string{"retired": "a"}
	for i := range 6 {
		text += fmt.Sprintf("  t%d: {uses: {cpu: %d}, needs: [%s], cost: {a: %s, b: %s}}\n", i, r.IntN(3), []string{"gpu", "", "", ""}[r.IntN(4)], cost(), cost())
		if r.IntN(4) > 0 {
			previous[fmt.Sprint("t", i)] = []string{"a", "b", "c", "gone"}[r.IntN(4)]
		}
	}
	text += fmt.Sprintf("together: [{tasks: [t3, t0, t1, t2], cost: %s}, %s]\n", cost(), []string{"", "tasks: [t4, t5]"}[r.IntN(2)])
	text += fmt.Sprintf("apart: [{tasks: [t5, t1, t2, t4], cost: %s}, %s]\n", cost(), []string{"", "tasks: [t0, t5]"}[r.IntN(2)])
	p, err := Read("p.yaml", strings.NewReader(text), nil)
	if err == nil {
		_, err = p.ChargeMoves(previous, r.Int64N(2*Scale))
	}
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return p
}

func TestSharesAddUpAndNextHostsAreTheCheapest(t *testing.T) {
	for seed := range uint64(200) {
		p := randomPlacement(t, rand.New(rand.NewPCG(seed, 0)))
		got, err := constraints.Solve(t.Context(), p.Problem, constraints.Options{Algorithm: constraints.DSA, MaxRounds: 5}, nil)
		if err != nil {
			t.Fatal(err)
		}
		var total int64
		for name, share := range p.Explain(got.Assignment) {
			total += share.Total()
			var want Share
			for _, host := range []string{"a", "b", "c"} {
				moved := maps.Clone(got.Assignment)
				moved[name] = host
				cost, feasible := recost(p.file, moved)
				if feasible && host != got.Assignment[name] && (want.NextHost == "" || cost-got.Cost < want.NextAdds) {
					want.NextHost, want.NextAdds = host, cost-got.Cost
				}
			}
			if got.Violations == 0 && (share.NextHost != want.NextHost || share.NextAdds != want.NextAdds) {
				t.Errorf("seed %d: %s has %+v; want %q at %d", seed, name, share, want.NextHost, want.NextAdds)
			}
		}
		if total != got.Cost {
			t.Errorf("seed %d: the shares add up to %d, not %d", seed, total, got.Cost)
		}
	}
}
