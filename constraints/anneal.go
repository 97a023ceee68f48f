package constraints

import "math"

// annealer is simulated annealing in which all variables try to move at once. Each
// draws a value from the Boltzmann distribution and tells its neighbours. Where two
// moves would cost more together than apart, one of them gives way, so that the
// search behaves as if they had taken turns.
type annealer struct {
	*runner
	penalties []float64 // of each hard constraint, in units of shape.Hot
	buffer    []float64
	moves     []move
}

const (
	hottestSweep = 0.3 // temperatures, in units of shape.Hot
	coldestSweep = 0.1 // and of shape.Cold

	// A hard constraint weighs more while it is broken, and slowly less while it is not.
	leastHardPenalty = 2
	hardPenaltyFade  = 0.995
)

func annealStage(r *runner) stage {
	a := newAnnealer(r)
	return func(effort int) { a.cool(effort, r.Shape.Hot*hottestSweep, r.Shape.Cold*coldestSweep) }
}

func newAnnealer(r *runner) *annealer {
	return &annealer{runner: r, penalties: make([]float64, len(r.Factors))}
}

// cool runs from one temperature down to another.
func (a *annealer) cool(rounds int, from, to float64) {
	for progress := range a.rounds(rounds) {
		a.sweep(from*math.Pow(to/from, progress), nil)
	}
}

// sweep is one round's work. gains, unless nil, add to each factor's weight of 1.
func (a *annealer) sweep(temperature float64, gains []float64) {
	for i, cost := range a.costs {
		change := hardPenaltyFade
		if cost == Forbidden {
			change = hardRaise
		}
		a.penalties[i] = min(max(a.penalties[i]*change, leastHardPenalty), mostPenalty)
	}
	weigh := func(factor int) weights {
		w := weights{soft: 1, hard: a.penalties[factor] * a.Shape.Hot}
		if gains != nil {
			w.soft += gains[factor]
		}
		return w
	}
	copy(a.wishes, a.values)
	for v := range Var(a.Own) {
		a.buffer = a.prices(v, weigh, a.buffer)
		a.wish(v, boltzmann(a.buffer, temperature, a.dice(v, a.round)))
	}
	a.exchange()
	a.moves = a.moves[:0]
	for v := range Var(a.Own) {
		if a.wishes[v] != a.values[v] && !a.givesWay(v, weigh, temperature) {
			a.moves = append(a.moves, move{v, a.wishes[v]})
		}
	}
	a.moveAll(a.moves)
}

func (a *annealer) givesWay(v Var, weigh func(int) weights, temperature float64) bool {
	luck := a.dice(v, a.round)
	for _, e := range a.edges[v] {
		f := &a.Factors[e.factor]
		if !f.feels(int(e.slot), a.values[v], a.wishes[v]) {
			continue
		}
		for slot, other := range f.Scope {
			if !f.feels(slot, a.values[other], a.wishes[other]) || a.dice(other, a.round) <= luck {
				continue
			}
			if f.Tally != nil { // which is too wide to price each pair
				return true
			}
			w := weigh(int(e.factor))
			if clash := a.priceWith(f, w, v, other) - a.priceWith(f, w, v) - a.priceWith(f, w, other) + w.price(a.costs[e.factor]); clash > temperature/2 {
				return true
			}
		}
	}
	return false
}

// priceWith is a factor's price if some variables had their wishes.
func (a *annealer) priceWith(f *factor, w weights, movers ...Var) float64 {
	swap := func() {
		for _, v := range movers {
			a.values[v], a.wishes[v] = a.wishes[v], a.values[v]
		}
	}
	swap()
	defer swap()
	return w.price(f.rule.cost(f, a.values))
}

// boltzmann draws a value, the cheaper the likelier. It overwrites prices.
func boltzmann(prices []float64, temperature float64, roll dice) int32 {
	const negligible = 20 // temperatures
	best := cheapest(prices)
	least, total := prices[best], 0.0
	for value, price := range prices {
		if excess := (price - least) / temperature; excess < negligible {
			total += math.Exp(-excess)
		}
		prices[value] = total
	}
	drawn := total * roll.uniform(forValue)
	for value, upTo := range prices {
		if drawn < upTo {
			return int32(value)
		}
	}
	return int32(best)
}
