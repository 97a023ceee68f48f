package constraints

import (
	"math"
	"slices"
)

const (
	guidedHeat = 0.005 // in units of shape.Hot
	// A factor above its least cost weighs more each round, and all such gains fade.
	// A cheap one gains faster for its cost, or it would never be worth mending.
	guideRaise    = 0.3 // times 1 to 3, drawn for each turn
	guideFade     = 0.985
	guideLevelled = 0.25
	// The true costs are tried for a few rounds after each spell of guided ones.
	guidedSpell, trueSpell = 24, 4
	// Weights alone cannot leave a minimum that lies within one factor.
	restartEvery = 8
)

// guidedStage is distributed breakout for weighted problems (after Okamoto, Zivan
// and Nahon's GDBA, with the fading of Deng et al.'s DGLS), at a low temperature.
// Every node that holds a factor sees the same values, so the copies of its weight
// agree without a message.
func guidedStage(r *runner) stage {
	a := newAnnealer(r)
	gains, floors, heat := make([]float64, len(r.Factors)), r.floors(), guidedHeat*r.Shape.Hot
	turns := 0
	return r.resuming(func(effort int) {
		if turns++; turns%restartEvery == 1 {
			a.cool(guidedSpell, 2*r.Shape.Hot, heat)
		}
		raise := guideRaise * (1 + 2*r.chance(forPace))
		for spells := 1 + effort/guidedSpell; spells > 0 && r.going(); spells-- {
			for range r.rounds(guidedSpell) {
				for i, cost := range r.costs {
					if gains[i] *= guideFade; cost > floors[i] && cost != Forbidden {
						gains[i] += raise * math.Pow(r.Shape.Hot/float64(cost-floors[i]), guideLevelled)
					}
				}
				a.sweep(heat, gains)
			}
			guided := slices.Clone(r.values[:r.Own])
			a.cool(trueSpell, heat, heat/3)
			r.adopt(guided)
		}
	})
}
