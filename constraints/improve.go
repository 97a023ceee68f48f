package constraints

import "math"

// passExchanges is what a pass is taken to need. The true number depends on the
// partition, which must not change the search.
const passExchanges = 8

func (r *runner) passesFor(effort int) int {
	return r.roundsFor(effort, 3*r.Shape.PassSteps, passExchanges)
}

// improveStage starts hot, and then from the best answer at a random heat.
func improveStage(r *runner) stage {
	return func(effort int) {
		hot, cold := r.Shape.Hot*hottestPass, r.Shape.Cold*coldestPass
		r.improve(r.passesFor(4*effort), hot*math.Pow(min(1, cold/hot), 0.5*r.chance(forPace)), cold)
	}
}

const (
	hottestPass = 0.3 // temperatures, in units of shape.Hot
	coldestPass = 0.1 // and of shape.Cold
)

// polish improves the best answer, whichever stage found it.
func (r *runner) polish() {
	if len(r.Passes) > 0 && r.going() && r.anytime.latest.Best != r.polished {
		r.returnToBest()
		r.improve(r.passesFor(firstEffort), r.Shape.Cold*coldestPass, r.Shape.Cold*coldestPass)
		r.polished = r.awaitVerdict().Best
	}
}

// improve is large-neighbourhood search: in each round DPOP gives one of the
// plan's subproblems its best values, given all the others. Noise on each value
// (Papandreou and Yuille's perturb-and-MAP) makes that a step of annealing, from
// one temperature down to another.
func (r *runner) improve(rounds int, from, to float64) {
	// Costs are whole numbers, and the noise must be finer.
	zoom := min(max(math.Floor(0x1p55/r.Shape.Hard), 1), 1024)
	for turn := 1; turn <= rounds && r.going(); turn++ {
		temperature := from * math.Pow(to/from, float64(turn)/float64(rounds))
		r.passes++
		r.runPass(&r.Passes[r.passes%len(r.Passes)], int64(zoom), func(v Var, scores []score) {
			roll := r.dice(v, r.round)
			for value := range scores {
				scores[value].Soft = int64(-zoom * temperature * roll.gumbel(forValue+purpose(value)))
			}
		})
	}
}
