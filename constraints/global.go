package constraints

import (
	"cmp"
	"slices"
	"sort"
)

// tally adds up the weights of the variables that take one value. A factor that
// depends only on such a total can span thousands of variables.
type tally struct {
	At      []int32 `msgpack:"a"` // for each slot, the value that counts
	Weights []int64 `msgpack:"w"`
	Typical float64 `msgpack:"t"` // the mean weight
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

// others is the current total without one slot.
func (f *factor) others(values []int32, slot int) int64 {
	return f.total - f.Tally.share(slot, values[f.Scope[slot]])
}

// bid is what one slot pays elsewhere for being counted: negative if it wants to be.
type bid struct {
	slot          int
	price, weight float64
}

// bids returns every slot's bid, the keenest for its weight first.
func (t *tally) bids(from [][]float64, w weights) []bid {
	bids := make([]bid, len(from))
	for slot, prices := range from {
		at := int(t.At[slot])
		// A variable with no other value would bid without bound.
		price := max(prices[at]-leastExcept(prices, at), -w.hard)
		bids[slot] = bid{slot, price, float64(t.Weights[slot])}
	}
	slices.SortStableFunc(bids, func(a, b bid) int {
		return cmp.Compare(a.price/max(a.weight, 1), b.price/max(b.weight, 1))
	})
	return bids
}

func (t *tally) charge(to [][]float64, slot int, price float64) {
	clear(to[slot])
	to[slot][t.At[slot]] = price
}

// capacity forbids a total above its limit.
type capacity struct {
	Limit int64 `msgpack:"l"`
}

func (c *capacity) cost(f *factor, values []int32) int64 {
	if f.Tally.sum(f.Scope, values) > c.Limit {
		return Forbidden
	}
	return 0
}

func (c *capacity) extent(*factor) extent { return extent{} }

// overload grows with the excess, so that a move which only reduces it pays.
func (c *capacity) overload(f *factor, total int64) float64 {
	if total <= c.Limit {
		return 0
	}
	return 0.25 + float64(total-c.Limit)/f.Tally.Typical
}

func (c *capacity) addPrices(f *factor, values []int32, slot int, w weights, prices []float64) {
	others, own := f.others(values, slot), f.Tally.Weights[slot]
	prices[f.Tally.At[slot]] += w.hard*(c.overload(f, others+own)-c.overload(f, others)) + w.toll*float64(own)/f.Tally.Typical
}

// marginals charges each slot for the bids it would push out of a fractional knapsack.
func (c *capacity) marginals(f *factor, w weights, from, to [][]float64) {
	bids := f.Tally.bids(from, w)
	weight, worth := make([]float64, len(bids)+1), make([]float64, len(bids)+1)
	for i, b := range bids {
		weight[i+1], worth[i+1] = weight[i]+b.weight, worth[i]+max(0, -b.price)
	}
	packed := func(room float64) float64 {
		whole := sort.Search(len(bids), func(i int) bool { return weight[i+1] > room })
		if whole == len(bids) {
			return worth[whole]
		}
		return worth[whole] + (worth[whole+1]-worth[whole])*(room-weight[whole])/bids[whole].weight
	}
	limit := float64(c.Limit)
	for i, b := range bids {
		packedWithout := func(room float64) float64 {
			if room < weight[i] {
				return packed(room)
			}
			return packed(room+b.weight) - max(0, -b.price)
		}
		price := w.hard
		if b.weight <= limit {
			price = packedWithout(limit) - packedWithout(limit-b.weight)
		}
		f.Tally.charge(to, b.slot, price)
	}
}

// crowding charges for each pair of variables that are counted.
type crowding struct {
	PerPair int64 `msgpack:"p"`
}

func (c *crowding) cost(f *factor, values []int32) int64 {
	count := f.Tally.sum(f.Scope, values)
	return count * (count - 1) / 2 * c.PerPair
}

func (c *crowding) extent(f *factor) extent {
	count := float64(len(f.Scope))
	return extent{step: float64(c.PerPair), magnitude: count * (count - 1) / 2 * float64(c.PerPair)}
}

func (c *crowding) addPrices(f *factor, values []int32, slot int, w weights, prices []float64) {
	prices[f.Tally.At[slot]] += w.price(c.PerPair) * float64(f.others(values, slot))
}

// marginals is exact: the cost is convex in the count, so the others come in the
// order of their bids, and one more variable ahead moves each a place back.
func (c *crowding) marginals(f *factor, w weights, from, to [][]float64) {
	bids := f.Tally.bids(from, w)
	setBack := func(b bid, place int) float64 {
		pair := w.price(c.PerPair)
		return min(0, b.price+pair*float64(place+1)) - min(0, b.price+pair*float64(place))
	}
	var ahead, behind float64
	for place, b := range bids {
		behind += setBack(b, place-1)
	}
	for place, b := range bids {
		behind -= setBack(b, place-1)
		f.Tally.charge(to, b.slot, ahead+behind)
		ahead += setBack(b, place)
	}
}
