package dimacs

import (
	"regexp"
	"strings"
	"testing"

	"meshd/constraints"
)

// largeNumber marks a graph that may be valid but is too slow to solve here.
var largeNumber = regexp.MustCompile(`\d{4}`)

func FuzzRead(f *testing.F) {
	f.Add("c a triangle\np edge 3 3\ne 1 2\ne 2 3\ne 3 1\n", uint8(2))
	f.Add("\ufeffP COL 2 2\r\nn 1 5\r\ne 1 1\r\n", uint8(1))
	f.Add("p edge 0 0", uint8(3))
	f.Add("p edge 1000001 -1\ne 0 x", uint8(0))
	f.Fuzz(func(t *testing.T, text string, colors uint8) {
		problem, err := Read("g.col", strings.NewReader(text), int(colors))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "g.col:") || strings.Contains(err.Error(), "\n") {
				t.Fatalf("%q is not one line that names the file", err)
			}
			return
		}
		if largeNumber.MatchString(text) {
			return
		}
		result, err := constraints.Solve(t.Context(), problem, constraints.Options{Algorithm: "dsa", MaxRounds: 2}, nil)
		if err != nil || result.Cost < 0 || result.Cost > int64(strings.Count(text, "\n")) {
			t.Fatalf("cost %d (%v)", result.Cost, err)
		}
	})
}
