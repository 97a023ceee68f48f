package place

import (
	"cmp"
	"math"
	"math/big"
	"strconv"

	"meshd/internal/yamldoc"
)

// largest keeps a number in millionths well inside an int64.
const largest = 1e12

// number reads a decimal exactly, in millionths.
func (f *file) number(n *yamldoc.Node, what string) int64 {
	line := n.Line
	if n = f.Resolve(n); n == nil {
		f.Failf(line, "%s needs a number", what)
		return 0
	}
	rough, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || math.IsNaN(rough) || math.Abs(rough) > largest {
		f.Failf(line, "%s must be a plain number such as 2 or 0.5, up to %g, not %.40q", what, largest, cmp.Or(n.Value, "a list or mapping"))
		return 0
	}
	exact, ok := new(big.Rat).SetString(n.Value)
	if !ok || !exact.Mul(exact, big.NewRat(Scale, 1)).IsInt() {
		f.Failf(line, "%s has more than six decimal places: %.40q", what, n.Value)
		return 0
	}
	return exact.Num().Int64()
}

// amount reads a number that cannot be negative.
func (f *file) amount(n *yamldoc.Node, what string) int64 {
	amount := f.number(n, what)
	if amount < 0 {
		f.Failf(n.Line, "%s cannot be negative", what)
	}
	return amount
}
