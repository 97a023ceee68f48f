package constraints

import (
	"math"
	"math/rand/v2"
	"testing"
)

// chargesByTable works out a tally's messages from the table that it stands for.
func chargesByTable(t *tally, w weights, bids []float64) []float64 {
	n := len(bids)
	whole, from, to := &table{Costs: make([]int64, 1<<n)}, make([][]float64, n), make([][]float64, n)
	for slot, bid := range bids {
		whole.Sizes, from[slot], to[slot] = append(whole.Sizes, 2), []float64{0, bid}, make([]float64, 2)
	}
	for cell := range whole.Costs {
		var total int64
		for slot, weight := range t.Weights {
			total += weight * int64(cell>>(n-1-slot)&1)
		}
		whole.Costs[cell] = t.rule.cost(total)
	}
	whole.marginals(nil, w, from, to)
	charges := make([]float64, n)
	for slot := range charges {
		charges[slot] = to[slot][1] - to[slot][0]
	}
	return charges
}

func TestATallysMessagesEqualThoseOfItsTable(t *testing.T) {
	r, w, ones := rand.New(rand.NewPCG(1, 1)), weights{soft: 1, hard: 1e9}, []int64{1, 1, 1, 1, 1}
	for range 200 {
		var bids []float64
		var sizes []int64
		for range ones {
			bids, sizes = append(bids, 16*r.Float64()-12), append(sizes, 3*r.Int64N(6))
		}
		for name, f := range map[string]*tally{
			"crowding":    {Weights: ones, Crowding: &crowding{PerPair: 2}},
			"exactly one": {Weights: ones, ExactlyOne: true},
			"capacity":    {Weights: sizes, Capacity: &capacity{Limit: 15 + r.Int64N(15), Grain: 3}},
		} {
			f.bind()
			got := make([]float64, len(bids))
			f.rule.charge(f, w, new(packer), bids, got)
			for slot, want := range chargesByTable(f, w, bids) {
				if math.Abs(got[slot]-want) > 1e-6 {
					t.Fatalf("%s of %v with bids %v: slot %d is charged %v, want %v", name, f.Weights, bids, slot, got[slot], want)
				}
			}
		}
	}
}

func TestAKnapsackOfThousandsNeedsNoLargeTable(t *testing.T) {
	const items, room = 5000, 2000
	f, bids, charges := &tally{Typical: 1, Capacity: &capacity{Limit: room, Grain: 1}}, make([]float64, items), make([]float64, items)
	for i := range bids {
		f.Weights, bids[i] = append(f.Weights, 1), float64(i-items)
	}
	scratch := new(packer)
	f.Capacity.charge(f, weights{hard: 1e9}, scratch, bids, charges)
	// One who is in keeps out the best of the rest, and one who is out would push out the last.
	if len(scratch.worths) > 2*knapsackCells || charges[0] != -bids[room] || charges[items-1] != -bids[room-1] {
		t.Errorf("charged %v and %v, with %d cells", charges[0], charges[items-1], len(scratch.worths))
	}
}
