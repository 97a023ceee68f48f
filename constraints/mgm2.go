package constraints

import (
	"cmp"
	"slices"
)

// mgm2 is Maheswaran, Pearce and Tambe's MGM-2: variables move alone or in
// pairs, and of the moves that touch a factor only the best is made, so the
// price never rises. It departs from the paper in two ways. Moves compete for
// factors rather than with neighbours, so that many can pass through different
// hosts' capacities at once. And now and then a few variables are shaken, since
// time may be left after no pair can improve.
type mgm2 struct {
	*piece
	intents []intent // for each own variable, in this cycle
	buffer  []float64
}

// intent is a move that a variable means to make.
type intent struct {
	value   int32
	gain    float64 // of the pair, if there is a partner
	partner Var     // an index into Vars, or noVar
	offered bool
	won     bool
}

const noVar Var = -1

// The rounds of one cycle.
const (
	offerPhase = iota
	acceptPhase
	announcePhase
	contestPhase
	movePhase
	phases
)

const (
	offerChance = 0.5
	mostOffers  = 4    // that a variable reads, since each means pricing all its factors
	leastGain   = 1e-3 // costs are whole numbers; less is rounding
	shakeEvery  = 100 * phases
	shakeChance = 0.2
)

func mgm2Stage(r *runner) stage {
	m, turn := &mgm2{piece: r.piece, intents: make([]intent, r.Own)}, 0
	return func(effort int) {
		for range r.rounds(effort * phases) {
			m.step(turn, r.notes)
			turn++
		}
	}
}

func (m *mgm2) weigh(int) weights { return weights{soft: 1, hard: m.Shape.Hard} }

func (m *mgm2) step(round int, notes []note) {
	switch round % phases {
	case offerPhase:
		m.offer(round)
	case acceptPhase:
		m.accept(round, notes)
	case announcePhase:
		m.announce(notes)
	case contestPhase:
		m.contest(round, notes)
	case movePhase:
		m.commit(notes)
		if (round+1)%shakeEvery == 0 {
			m.shake(round)
		}
	}
}

// offer finds each variable's best move alone; some send a neighbour their prices.
func (m *mgm2) offer(round int) {
	for v := range Var(m.Own) {
		prices := m.prices(v, m.weigh, nil)
		best := cheapest(prices)
		m.intents[v] = intent{value: int32(best), gain: -prices[best], partner: noVar}
		roll := m.dice(v, round)
		if len(m.edges[v]) == 0 || roll.uniform(forOffering) >= offerChance {
			continue
		}
		scope := m.Factors[m.edges[v][roll.pick(forPartner, len(m.edges[v]))].factor].Scope
		if partner := scope[roll.pick(forTie, len(scope))]; partner != v {
			m.intents[v].offered = true
			m.postTo(m.Vars[partner].Node, note{Var: v, Partner: m.Vars[partner].ID, Prices: prices})
		}
	}
}

// accept has each variable that made no offer take the best joint move offered
// to it, if that gains more than either could alone.
func (m *mgm2) accept(round int, offers []note) {
	slices.SortFunc(offers, func(a, b note) int { return cmp.Compare(m.dice(a.Var, round), m.dice(b.Var, round)) })
	theirs, read := map[Var]int32{}, map[Var]int{}
	for _, offer := range offers {
		v := m.local[offer.Partner]
		own := &m.intents[v]
		if read[v]++; own.offered || read[v] > mostOffers {
			continue
		}
		joint, value := m.jointMove(v, offer)
		tied := joint.gain == own.gain && own.partner != noVar && m.Vars[offer.Var].ID < m.Vars[own.partner].ID
		if (joint.gain > own.gain || tied) && joint.gain > leastGain-offer.Prices[cheapest(offer.Prices)] {
			*own, theirs[v] = joint, value
		}
	}
	for v := range Var(m.Own) {
		if own := m.intents[v]; own.partner != noVar {
			m.postTo(m.Vars[own.partner].Node, note{Var: v, Partner: m.Vars[own.partner].ID, Choice: theirs[v], Gain: own.gain})
		}
	}
}

// jointMove prices the offerer's move, and then v's move given that one.
func (m *mgm2) jointMove(v Var, offer note) (best intent, offerersValue int32) {
	before := m.values[offer.Var]
	best, offerersValue = intent{value: m.values[v], partner: offer.Var}, before
	for value, price := range offer.Prices {
		m.set(offer.Var, int32(value))
		m.buffer = m.prices(v, m.weigh, m.buffer)
		if reply := cheapest(m.buffer); -price-m.buffer[reply] > best.gain {
			best.value, best.gain, offerersValue = int32(reply), -price-m.buffer[reply], int32(value)
		}
	}
	m.set(offer.Var, before)
	return best, offerersValue
}

// announce tells the neighbours of each move. A pair goes by its lower ID.
func (m *mgm2) announce(accepted []note) {
	for _, n := range accepted {
		m.intents[m.local[n.Partner]] = intent{value: n.Choice, gain: n.Gain, partner: n.Var}
	}
	for v := range Var(m.Own) {
		if own := m.intents[v]; own.gain > leastGain {
			m.post(note{Var: v, Partner: m.team(v), Choice: own.value, Gain: own.gain})
		}
	}
}

func (m *mgm2) team(v Var) Var {
	if partner := m.intents[v].partner; partner != noVar {
		return min(m.Vars[v].ID, m.Vars[partner].ID)
	}
	return m.Vars[v].ID
}

// contest gives each factor to the best move that touches it.
func (m *mgm2) contest(round int, announced []note) {
	luck := func(n *note) dice { return dice(m.part.Seed).at(int32(n.Partner), round) }
	winners := make([]*note, len(m.Factors))
	for i := range announced {
		n := &announced[i]
		for _, e := range m.edges[n.Var] {
			rival := winners[e.factor]
			if m.Factors[e.factor].feels(int(e.slot), m.values[n.Var], n.Choice) &&
				(rival == nil || n.Gain > rival.Gain || n.Gain == rival.Gain && luck(n) > luck(rival)) {
				winners[e.factor] = n
			}
		}
	}
	for v := range Var(m.Own) {
		own := &m.intents[v]
		own.won = own.gain > leastGain
		for _, e := range m.edges[v] {
			if own.won && m.Factors[e.factor].feels(int(e.slot), m.values[v], own.value) {
				own.won = winners[e.factor].Partner == m.team(v)
			}
		}
		if own.won && own.partner != noVar {
			m.postTo(m.Vars[own.partner].Node, note{Var: v, Partner: m.Vars[own.partner].ID})
		}
	}
}

// commit makes the moves that won; a pair's only if both halves did.
func (m *mgm2) commit(partnersWon []note) {
	for _, n := range partnersWon {
		m.intents[m.local[n.Partner]].partner = noVar
	}
	for v := range Var(m.Own) {
		if own := m.intents[v]; own.won && own.partner == noVar {
			m.move(v, own.value)
		}
	}
}

func (m *mgm2) shake(round int) {
	for v := range Var(m.Own) {
		if roll := m.dice(v, round); roll.uniform(forWaking) < shakeChance {
			m.move(v, int32(roll.pick(forValue, len(m.domain(v)))))
		}
	}
}
