// Package recost costs assignments straight from problem files. It shares no code
// with meshd's readers, so that a mistake in one shows as a disagreement.
package recost

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
)

// Assignment gives each variable's value as text.
type Assignment map[string]string

// Problem is a parsed file.
type Problem interface {
	// Score fails unless every variable, and nothing else, has a value of its domain.
	Score(Assignment) (Score, error)
	// WCSP returns the same problem as toulbar2 reads it, or ErrNoWCSP.
	WCSP() (string, error)
	// Decode names the values that toulbar2 chose for WCSP's variables.
	Decode(indexes []int) (Assignment, error)
}

// ErrNoWCSP means that tables of a fair size cannot express the problem.
var ErrNoWCSP = errors.New("no fair conversion to WCSP")

// Score is what an assignment is worth, in the file's own sense.
type Score struct {
	// Cost is nil when a hard constraint is broken.
	Cost *big.Rat
	// tolerance is zero for the formats whose costs are integers.
	tolerance float64
}

func exactly(cost int64) Score { return Score{Cost: big.NewRat(cost, 1)} }

// Feasible reports whether every hard constraint holds.
func (s Score) Feasible() bool { return s.Cost != nil }

// Equals reports whether the score is feasible and has the given decimal cost.
func (s Score) Equals(decimal string) bool {
	other, ok := new(big.Rat).SetString(decimal)
	if !ok || !s.Feasible() {
		return false
	}
	difference, _ := other.Sub(other, s.Cost).Float64()
	return math.Abs(difference) <= s.tolerance
}

// Float is the cost of a feasible score, rounded.
func (s Score) Float() float64 {
	cost, _ := s.Cost.Float64()
	return cost
}

func (s Score) String() string {
	switch {
	case !s.Feasible():
		return "infeasible"
	case s.Cost.IsInt():
		return s.Cost.RatString()
	}
	return strconv.FormatFloat(math.Round(s.Float()*1e6)/1e6, 'f', -1, 64)
}

// Parse reads a file of the format pydcop, dimacs, gap or wcsp. Only dimacs uses colors.
func Parse(format, text string, colors int) (Problem, error) {
	switch format {
	case "pydcop":
		return parsePyDCOP(text)
	case "dimacs":
		return parseDIMACS(text, colors)
	case "gap":
		return parseGAP(text)
	case "wcsp":
		return parseWCSP(text)
	}
	return nil, fmt.Errorf("unknown format %q", format)
}
