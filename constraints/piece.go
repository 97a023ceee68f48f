package constraints

import "slices"

// An algorithm moves a piece's own variables, and sees nothing but the piece.
type algorithm interface {
	// step runs once a round. The piece has every neighbour's value, and notes
	// are those posted in the round before, in no fixed order.
	step(round int, notes []note)
}

var algorithms = map[Algorithm]func(*piece) algorithm{
	DSA: newDSA, MGM2: newMGM2, MaxSum: newMaxSum, DPOP: newDPOP,
}

// note is what an algorithm says about one variable, besides its value.
type note struct {
	Var     Var       `msgpack:"v"`           // an ID between nodes, an index into Vars on one
	Partner Var       `msgpack:"p,omitempty"` // always an ID
	Choice  int32     `msgpack:"c,omitempty"`
	Gain    float64   `msgpack:"g,omitempty"`
	Prices  []float64 `msgpack:"f,omitempty"`
	Scores  []score   `msgpack:"s,omitempty"`
}

// piece is a share at work: the current values, and the messages being written.
type piece struct {
	*share
	part     *part
	local    map[Var]Var // from ID to index into Vars
	values   []int32
	edges    [][]edge // for each variable, in the order of the factors' IDs
	costs    []int64  // of each factor, as last measured
	outbox   map[int]*message
	ownNotes []note
}

// edge joins a variable to a factor.
type edge struct{ factor, slot int }

func newPiece(part *part, s *share) *piece {
	p := &piece{
		share: s, part: part, local: make(map[Var]Var, len(s.Vars)), outbox: map[int]*message{},
		values: make([]int32, len(s.Vars)), edges: make([][]edge, len(s.Vars)), costs: make([]int64, len(s.Factors)),
	}
	for i, v := range s.Vars {
		p.local[v.ID], p.values[i] = Var(i), v.Start
	}
	for i := range s.Factors {
		f := &s.Factors[i]
		f.bind(p.domain)
		if f.Tally != nil {
			f.total = f.Tally.sum(f.Scope, p.values)
		}
		for slot, v := range f.Scope {
			p.edges[v] = append(p.edges[v], edge{i, slot})
		}
	}
	for _, node := range s.Neighbours {
		p.outbox[node] = &message{}
	}
	return p
}

func (p *piece) domain(v Var) []int32 { return p.part.Domains[p.Vars[v].Domain] }
func (p *piece) owns(v Var) bool      { return int(v) < p.Own }

func (p *piece) dice(v Var, round int) dice { return dice(p.part.Seed).at(int32(p.Vars[v].ID), round) }

// set changes a value on this node only.
func (p *piece) set(v Var, value int32) {
	for _, e := range p.edges[v] {
		if f := &p.Factors[e.factor]; f.Tally != nil {
			f.total += f.Tally.share(e.slot, value) - f.Tally.share(e.slot, p.values[v])
		}
	}
	p.values[v] = value
}

// move changes one of the node's own variables, and tells the nodes that watch it.
func (p *piece) move(v Var, value int32) {
	if p.values[v] == value {
		return
	}
	p.set(v, value)
	for _, node := range p.Vars[v].Watchers {
		p.outbox[node].Moves = append(p.outbox[node].Moves, int32(p.Vars[v].ID), value)
	}
}

// post hands a note, next round, to every node that holds one of its variable's factors.
func (p *piece) post(n note) {
	p.postTo(p.part.Node, n)
	for _, node := range p.Vars[n.Var].Watchers {
		p.postTo(node, n)
	}
}

func (p *piece) postTo(node int, n note) {
	if node == p.part.Node {
		p.ownNotes = append(p.ownNotes, n)
		return
	}
	n.Var = p.Vars[n.Var].ID
	p.outbox[node].Notes = append(p.outbox[node].Notes, n)
}

// measure costs every factor, and returns this node's term of the total: a
// factor counts where its first variable is held.
func (p *piece) measure() score {
	var sum score
	for i := range p.Factors {
		f := &p.Factors[i]
		p.costs[i] = f.rule.cost(f, p.values)
		if p.owns(f.Scope[0]) {
			sum = sum.plus(scoreOf(p.costs[i]))
		}
	}
	return sum
}

// prices returns what moving one variable to each of its values would add, with
// each factor weighed as given. It reuses buffer.
func (p *piece) prices(v Var, weigh func(factor int) weights, buffer []float64) []float64 {
	size := len(p.domain(v))
	prices := slices.Grow(buffer[:0], size)[:size]
	clear(prices)
	for _, e := range p.edges[v] {
		f := &p.Factors[e.factor]
		f.rule.addPrices(f, p.values, e.slot, weigh(e.factor), prices)
	}
	current := prices[p.values[v]]
	for value := range prices {
		prices[value] -= current
	}
	return prices
}
