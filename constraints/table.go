package constraints

import "math"

// table lists a cost for every combination, the last slot changing fastest.
// Factors with equal costs share one.
type table struct {
	Sizes []int32       `msgpack:"s"`
	Costs packed[int64] `msgpack:"c"`

	summary extent
	// turned is a table of two slots with the first changing fastest, so that both
	// read their prices from adjacent memory.
	turned []int64
}

// prepare is for a table that has reached its node.
func (t *table) prepare() {
	if t.summary = extentOf(t.Costs...); len(t.Sizes) == 2 {
		rows, columns := int(t.Sizes[0]), int(t.Sizes[1])
		t.turned = make([]int64, len(t.Costs))
		for cell, cost := range t.Costs {
			t.turned[cell%columns*rows+cell/columns] = cost
		}
	}
}

func (t *table) cell(f *factor, values []int32) int {
	cell := 0
	for slot, v := range f.Scope {
		cell = cell*int(t.Sizes[slot]) + int(values[v])
	}
	return cell
}

func (t *table) cost(f *factor, values []int32) int64 { return t.Costs[t.cell(f, values)] }
func (t *table) extent(*factor) extent                { return t.summary }

func (t *table) addPrices(f *factor, values []int32, slot int, w weights, prices []float64) {
	if t.turned != nil {
		costs := [2][]int64{t.turned, t.Costs}[slot]
		for value, cost := range costs[int(values[f.Scope[1-slot]])*len(prices):][:len(prices)] {
			prices[value] += w.price(cost)
		}
		return
	}
	stride := 1
	for _, size := range t.Sizes[slot+1:] {
		stride *= int(size)
	}
	first := t.cell(f, values) - stride*int(values[f.Scope[slot]])
	for value := range prices {
		prices[value] += w.price(t.Costs[first+value*stride])
	}
}

func (t *table) marginals(_ *factor, w weights, from, to [][]float64) {
	for _, message := range to {
		fill(message, math.Inf(1))
	}
	if t.turned != nil {
		lowerByRows(to[0], t.turned, from[1], w)
		lowerByRows(to[1], t.Costs, from[0], w)
		return
	}
	digits := make([]int32, len(t.Sizes))
	for _, cost := range t.Costs {
		sum := w.price(cost)
		for slot, value := range digits {
			sum += from[slot][value]
		}
		for slot, value := range digits {
			if price := sum - from[slot][value]; price < to[slot][value] {
				to[slot][value] = price
			}
		}
		for slot := len(digits) - 1; slot >= 0; slot-- {
			if digits[slot]++; digits[slot] < t.Sizes[slot] {
				break
			}
			digits[slot] = 0
		}
	}
}

// lowerByRows brings each price down to the least in its column, after adding an offset to each row.
func lowerByRows(prices []float64, costs []int64, offsets []float64, w weights) {
	for row, offset := range offsets {
		for value, cost := range costs[row*len(prices):][:len(prices)] {
			if price := w.price(cost) + offset; price < prices[value] {
				prices[value] = price
			}
		}
	}
}
