package constraints

import (
	"cmp"
	"math"
	"slices"
)

// tally is a factor that depends only on the added weights of the variables that
// take one value, and so can span thousands of them.
type tally struct {
	At      packed[int32] `msgpack:"a"` // for each slot, the value that counts
	Weights packed[int64] `msgpack:"w"`
	Typical float64       `msgpack:"t"` // the mean weight

	// Exactly one of these is set.
	Capacity   *capacity `msgpack:"c,omitempty"`
	Crowding   *crowding `msgpack:"r,omitempty"`
	ExactlyOne bool      `msgpack:"o,omitempty"`

	rule totalRule
}

// A totalRule says what a tally's total costs.
type totalRule interface {
	cost(total int64) int64
	// price is like cost, but shows the way towards a total that is allowed.
	price(t *tally, w weights, total int64) float64
	// charge writes Max-Sum's price for counting each slot. A slot's bid is what it
	// pays elsewhere for being counted: negative if it wants to be.
	charge(t *tally, w weights, scratch *packer, bids, charges []float64)
}

func (t *tally) bind() {
	switch {
	case t.Capacity != nil:
		t.rule = t.Capacity
	case t.Crowding != nil:
		t.rule = t.Crowding
	default:
		t.rule = exactlyOne{}
	}
}

func (t *tally) share(slot int, value int32) int64 {
	if value == t.At[slot] {
		return t.Weights[slot]
	}
	return 0
}

func (t *tally) sum(scope []Var, values []int32) int64 {
	var total int64
	for slot, v := range scope {
		total += t.share(slot, values[v])
	}
	return total
}

func (t *tally) cost(f *factor, values []int32) int64 { return t.rule.cost(t.sum(f.Scope, values)) }

func (t *tally) extent(f *factor) extent {
	if t.Crowding == nil {
		return extent{}
	}
	count, pair := float64(len(f.Scope)), float64(t.Crowding.PerPair)
	return extent{step: pair, gap: pair, magnitude: count * (count - 1) / 2 * pair}
}

func (t *tally) addPrices(f *factor, values []int32, slot int, w weights, prices []float64) {
	others := f.total - t.share(slot, values[f.Scope[slot]])
	prices[t.At[slot]] += t.rule.price(t, w, others+t.Weights[slot]) - t.rule.price(t, w, others)
}

// crowding charges for each pair of variables that are counted.
type crowding struct {
	PerPair int64 `msgpack:"p"`
}

func (c *crowding) cost(count int64) int64 { return count * (count - 1) / 2 * c.PerPair }

func (c *crowding) price(_ *tally, w weights, count int64) float64 { return w.price(c.cost(count)) }

// charge is exact: the cost is convex in the count, so the others come in the
// order of their bids, and one more variable ahead moves each a place back.
func (c *crowding) charge(_ *tally, w weights, scratch *packer, bids, charges []float64) {
	keen, pair := scratch.keen(bids), w.price(c.PerPair)
	slices.SortStableFunc(keen, func(a, b int) int { return cmp.Compare(bids[a], bids[b]) })
	setBack := func(slot, place int) float64 {
		return min(0, bids[slot]+pair*float64(place+1)) - min(0, bids[slot]+pair*float64(place))
	}
	var outsider, ahead, behind float64
	for place, slot := range keen {
		outsider, behind = outsider+setBack(slot, place), behind+setBack(slot, place-1)
	}
	fill(charges, outsider)
	for place, slot := range keen {
		behind -= setBack(slot, place-1)
		charges[slot] = ahead + behind
		ahead += setBack(slot, place)
	}
}

// exactlyOne forbids any count but one.
type exactlyOne struct{}

func (exactlyOne) cost(count int64) int64 {
	if count != 1 {
		return Forbidden
	}
	return 0
}

func (exactlyOne) price(_ *tally, w weights, count int64) float64 {
	return w.hard * math.Abs(float64(count-1))
}

// charge makes each slot pay for the keenest other, whose place it would take.
func (exactlyOne) charge(_ *tally, w weights, _ *packer, bids, charges []float64) {
	keenest := cheapest(bids)
	fill(charges, -bids[keenest])
	charges[keenest] = -min(leastExcept(bids, keenest), w.hard)
}
