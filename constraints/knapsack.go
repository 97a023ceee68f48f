package constraints

import (
	"cmp"
	"slices"
	"sort"
)

// capacity forbids a total above its limit.
type capacity struct {
	Limit int64 `msgpack:"l"`
	// Grain divides every weight.
	Grain int64 `msgpack:"g"`
}

func (c *capacity) cost(total int64) int64 {
	if total > c.Limit {
		return Forbidden
	}
	return 0
}

// price grows with the excess, so that a move which only reduces it pays.
func (c *capacity) price(t *tally, w weights, total int64) float64 {
	price := w.toll * float64(total) / t.Typical
	if total > c.Limit {
		price += w.hard * (0.25 + float64(total-c.Limit)/t.Typical)
	}
	return price
}

// packer is scratch space for the tallies' messages.
type packer struct {
	slots         []int
	worths, later []int64
}

// keen lists the slots that want to be counted.
func (p *packer) keen(bids []float64) []int {
	p.slots = p.slots[:0]
	for slot, bid := range bids {
		if bid < 0 {
			p.slots = append(p.slots, slot)
		}
	}
	return p.slots
}

const (
	knapsackCells = 1 << 18 // bounds the table for one factor's messages
	leastGrains   = 4       // in a typical weight, for coarse room to mean anything
)

// charge asks of each slot what the best knapsack of the others would lose by making
// room for it. Only the keen can be in that, and they are few. It is exact unless
// the table would be too large, and then counts room more coarsely.
func (c *capacity) charge(t *tally, w weights, scratch *packer, bids, charges []float64) {
	keen := scratch.keen(bids)
	grain := c.Grain * (1 + c.Limit/c.Grain/int64(1+knapsackCells/(len(keen)+1)))
	if grain > c.Grain && t.Typical < leastGrains*float64(grain) {
		c.chargeFractions(t, w, keen, bids, charges)
		return
	}
	rooms := int(c.Limit/grain) + 1
	size := func(slot int) int { return int((t.Weights[slot] + grain/2) / grain) }

	// Worths are whole numbers of a small unit, which compare without a branch.
	unit := 0.0
	for _, slot := range keen {
		unit -= bids[slot] / 0x1p60
	}
	// worth(i)[room] is the most that the first i of the keen are worth in that room.
	scratch.worths, scratch.later = zeros(scratch.worths, (len(keen)+1)*rooms), zeros(scratch.later, rooms)
	worth := func(i int) []int64 { return scratch.worths[i*rooms:][:rooms] }
	for i, slot := range keen {
		copy(worth(i+1), worth(i))
		admit(worth(i+1), size(slot), int64(-bids[slot]/unit))
	}
	all := worth(len(keen))
	for slot := range charges {
		if charges[slot] = w.hard; t.Weights[slot] <= c.Limit {
			charges[slot] = unit * float64(all[rooms-1]-all[max(0, rooms-1-size(slot))])
		}
	}
	for i := len(keen) - 1; i >= 0; i-- {
		slot := keen[i]
		if t.Weights[slot] <= c.Limit {
			charges[slot] = unit * float64(bestSplit(worth(i), scratch.later)-bestSplit(worth(i)[:max(1, rooms-size(slot))], scratch.later))
		}
		admit(scratch.later, size(slot), int64(-bids[slot]/unit))
	}
}

// chargeFractions lets the last item be cut to fit, which among so many hardly matters.
func (c *capacity) chargeFractions(t *tally, w weights, keen []int, bids, charges []float64) {
	keenness := func(slot int) float64 { return bids[slot] / max(float64(t.Weights[slot]), 1) }
	slices.SortStableFunc(keen, func(a, b int) int { return cmp.Compare(keenness(a), keenness(b)) })
	weight, worth := make([]float64, len(keen)+1), make([]float64, len(keen)+1)
	for i, slot := range keen {
		weight[i+1], worth[i+1] = weight[i]+float64(t.Weights[slot]), worth[i]-bids[slot]
	}
	fitting := func(room float64) float64 {
		whole := sort.Search(len(keen), func(i int) bool { return weight[i+1] > room })
		if whole == len(keen) {
			return worth[whole]
		}
		return worth[whole] - keenness(keen[whole])*(room-weight[whole])
	}
	limit := float64(c.Limit)
	for slot, size := range t.Weights {
		if charges[slot] = w.hard; size <= c.Limit {
			charges[slot] = fitting(limit) - fitting(limit-float64(size))
		}
	}
	for i, slot := range keen {
		if size := float64(t.Weights[slot]); weight[i+1] <= limit { // it is inside, so displaces those next in line
			charges[slot] = fitting(limit+size) - fitting(limit)
		}
	}
}

func zeros(buffer []int64, length int) []int64 {
	return append(buffer[:0], make([]int64, length)...)
}

// admit updates the best worth of each room for one more item.
func admit(worth []int64, size int, value int64) {
	with := worth[min(size, len(worth)):]
	without := worth[:len(with)]
	for room := len(with) - 1; room >= 0; room-- {
		with[room] = max(with[room], without[room]+value)
	}
}

// bestSplit shares the room that first spans between two sets of items.
func bestSplit(first, second []int64) (best int64) {
	second = second[:len(first)]
	for room, worth := range first {
		best = max(best, worth+second[len(first)-1-room])
	}
	return best
}
