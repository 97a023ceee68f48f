package constraints

import "slices"

// maxSum is Max-Sum (Farinelli et al.) on costs, with the damping of Cohen, Galiki
// and Zivan. Every node that holds a factor computes all its messages, so
// only one belief for each variable crosses the network: what a variable tells a
// factor is its belief less what that factor last told it.
type maxSum struct {
	*piece
	beliefs  [][]float64   // for each variable
	messages [][][]float64 // from each factor to each slot
	from, to [][]float64   // scratch for one factor
}

const (
	damping = 0.9
	// Small random preferences break symmetry, without which every colour looks
	// alike for ever. They are redrawn now and then, to leave a fixed point.
	preference  = 0.01 // in units of shape.Unit
	redrawEvery = 400
)

func newMaxSum(p *piece) algorithm {
	m := &maxSum{piece: p, beliefs: make([][]float64, len(p.Vars)), messages: make([][][]float64, len(p.Factors))}
	for v := range m.beliefs {
		m.beliefs[v] = make([]float64, len(p.domain(Var(v))))
	}
	for i := range p.Factors {
		for slot, v := range p.Factors[i].Scope {
			// A tally tells a slot one price, so it keeps no more than that.
			size := len(p.domain(v))
			if p.Factors[i].Tally != nil {
				size = 1
			}
			m.messages[i] = append(m.messages[i], make([]float64, size))
			if slot == len(m.from) {
				m.from, m.to = append(m.from, nil), append(m.to, nil)
			}
		}
	}
	return m
}

func (m *maxSum) step(round int, notes []note) {
	for _, n := range notes {
		m.beliefs[n.Var] = n.Prices
	}
	for i := range m.Factors {
		m.updateFactor(i)
	}
	for v := range Var(m.Own) {
		belief := m.believe(v, round)
		m.move(v, int32(cheapest(belief)))
		m.post(note{Var: v, Prices: belief})
	}
}

// covered returns the prices that a factor's stored message to a slot stands for.
func (f *factor) covered(slot int, prices []float64) []float64 {
	if f.Tally != nil {
		return prices[f.Tally.At[slot]:][:1]
	}
	return prices
}

func (m *maxSum) updateFactor(i int) {
	f := &m.Factors[i]
	from, to := m.from[:len(f.Scope)], m.to[:len(f.Scope)]
	for slot, v := range f.Scope {
		from[slot] = append(from[slot][:0], m.beliefs[v]...)
		to[slot] = append(to[slot][:0], m.beliefs[v]...)
		told := f.covered(slot, from[slot])
		for value, price := range m.messages[i][slot] {
			told[value] -= price
		}
	}
	f.rule.marginals(f, weights{soft: 1, hard: m.Shape.Hard}, from, to)
	for slot, message := range m.messages[i] {
		least := slices.Min(to[slot])
		for value, price := range f.covered(slot, to[slot]) {
			message[value] = damping*message[value] + (1-damping)*(price-least)
		}
	}
}

func (m *maxSum) believe(v Var, round int) []float64 {
	belief, roll := make([]float64, len(m.domain(v))), m.dice(v, round/redrawEvery)
	for value := range belief {
		belief[value] = preference * m.Shape.Unit * roll.uniform(forValue+purpose(value))
	}
	for _, e := range m.edges[v] {
		told := m.Factors[e.factor].covered(e.slot, belief)
		for value, price := range m.messages[e.factor][e.slot] {
			told[value] += price
		}
	}
	return belief
}
