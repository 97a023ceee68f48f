package constraints

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func numbered(p *Problem, variables, values int) (vars []Var) {
	names := make([]string, values)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	domain := p.Domain(names...)
	for v := range variables {
		vars = append(vars, p.Variable(strconv.Itoa(v), domain))
	}
	return vars
}

// randomTables joins each variable to a few before it, within a reach.
func randomTables(seed uint64, variables, values, links, reach int) *Problem {
	r, p := rand.New(rand.NewPCG(seed, 2)), &Problem{}
	for _, v := range numbered(p, variables, values)[1:] {
		for range links {
			costs := make([]int64, values*values)
			for i := range costs {
				costs[i] = r.Int64N(100)
			}
			p.Table("pair", []Var{v - 1 - Var(r.IntN(min(int(v), reach))), v}, costs)
		}
	}
	return p
}

// assignment is jobs for agents who are the cheaper the more they use, with little room.
func assignment(seed uint64, agents, jobs int) *Problem {
	r, p := rand.New(rand.NewPCG(seed, 3)), &Problem{}
	vars, sizes := numbered(p, jobs, agents), make([][]int64, agents)
	for _, job := range vars {
		costs := make([]int64, agents)
		for agent := range costs {
			sizes[agent] = append(sizes[agent], 1+r.Int64N(30))
			costs[agent] = 40 - sizes[agent][job] + r.Int64N(8)
		}
		p.Table("cost", []Var{job}, costs)
	}
	for agent := range sizes {
		p.Capacity("room", strconv.Itoa(agent), vars, sizes[agent], int64(13*jobs/agents))
	}
	return p
}

func TestAutoChoosesByStructureAndAnswersAlikeOnAnyNumberOfNodes(t *testing.T) {
	for first, p := range map[Algorithm]*Problem{
		DPOP:     randomTables(1, 40, 4, 2, 4),
		LNS:      randomTables(1, 100, 5, 2, 100),
		Anneal:   randomTables(1, 24, 6, 8, 24),
		DSA:      colouring(60, 3, 1, 2, 3, 11, 23),
		Knapsack: assignment(1, 4, 30),
	} {
		opts := Options{Seed: 7, MaxRounds: 1300, Timeout: time.Hour}
		alone, _ := solveOn(t, p, opts, 1)
		shared, _ := solveOn(t, p, opts, 4)
		if alone.Algorithms[0] != first || !maps.Equal(alone.Assignment, shared.Assignment) || alone.Violations > 0 {
			t.Errorf("%v, wanted for %s: %s at %d on one node, and at %d on four", alone.Algorithms, first, alone.Status, alone.Cost, shared.Cost)
		}
	}
}

// These are too large for brute force, and their trees join nodes that are not neighbours.
func TestHeuristicsComeCloseToWhatDPOPProves(t *testing.T) {
	for seed := range uint64(3) {
		for algorithm, p := range map[Algorithm]*Problem{
			LNS: randomTables(seed, 30, 4, 2, 7), MaxSum: randomTables(seed, 30, 4, 1, 7), Knapsack: assignment(seed, 3, 10),
		} {
			proved, _ := solveOn(t, p, Options{Algorithm: DPOP}, 8)
			found, _ := solveOn(t, p, Options{Algorithm: algorithm, Seed: seed, MaxRounds: 500}, 1)
			if proved.Status != Optimal || found.Violations > 0 || found.Cost < proved.Cost || found.Cost > proved.Cost*102/100 {
				t.Errorf("seed %d: %s is %s at %d; dpop is %s at %d", seed, algorithm, found.Status, found.Cost, proved.Status, proved.Cost)
			}
		}
	}
}

func TestTablesAreRelayedBetweenNodesThatShareNoFactor(t *testing.T) {
	ring := colouring(41, 2, 1, 40)
	got, sent := solveOn(t, ring, Options{}, 8)
	if got.Status != Optimal || got.Cost != 1 {
		t.Fatalf("an odd ring in two colours is %s at %d", got.Status, got.Cost)
	}
	holder := func(v Var) int {
		return slices.IndexFunc(got.Held, func(held []string) bool { return slices.Contains(held, strconv.Itoa(int(v))) })
	}
	for _, f := range ring.factors {
		delete(sent, [2]int{holder(f.Scope[0]), holder(f.Scope[1])})
		delete(sent, [2]int{holder(f.Scope[1]), holder(f.Scope[0])})
	}
	if len(sent) > 0 {
		t.Errorf("strangers talked: %v", sent)
	}
}

func TestAConstantAndABoundCountTowardsTheVerdict(t *testing.T) {
	for limit, want := range map[int64]Status{6: Optimal, 5: Infeasible} {
		p := &Problem{}
		p.Table("cost", numbered(p, 1, 2), []int64{4, 3})
		p.Constant(2)
		p.Below("the bound", limit)
		if got, _ := solveOn(t, p, Options{}, 1); got.Status != want || got.Cost != 5 || slices.Contains(got.Broken, "the bound") != (want == Infeasible) {
			t.Errorf("below %d: %s at %d, breaking %q", limit, got.Status, got.Cost, got.Broken)
		}
	}
}

func TestDPOPsWorkIsBoundedOverAllComponents(t *testing.T) {
	const cliques, size = 20, 11
	p := &Problem{}
	for _, v := range numbered(p, cliques*size, 4) {
		for other := v - v%size; other < v; other++ {
			p.Match("edge", other, v, 1, 0)
		}
	}
	plan, err := NewPlan(p, Options{}, 1)
	if err != nil {
		t.Fatal(err)
	}
	if chosen := plan.Result().Algorithms; chosen[0] != DSA {
		t.Errorf("chose %v", chosen)
	}
}

func TestTooLittleRoomIsProvedByCounting(t *testing.T) {
	for room, want := range map[int64]Status{30: Optimal, 29: Infeasible} {
		p := &Problem{}
		jobs := numbered(p, 60, 2)
		for _, agent := range []string{"0", "1"} {
			p.Capacity("room", agent, jobs, slices.Repeat([]int64{1}, len(jobs)), room)
		}
		if got, _ := solveOn(t, p, Options{MaxRounds: 500}, 2); got.Status != want {
			t.Errorf("60 jobs in twice %d: %s", room, got.Status)
		}
	}
}
