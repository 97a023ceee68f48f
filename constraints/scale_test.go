package constraints

import (
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkSparse plans a ring with random chords, and runs 120 rounds of it.
func BenchmarkSparse(b *testing.B) {
	const variables = 100_000
	r, p := rand.New(rand.NewPCG(1, 1)), &Problem{}
	for _, v := range numbered(p, variables, 3) {
		for _, step := range []int{1, 1 + r.IntN(variables-1), 1 + r.IntN(variables-1)} {
			p.Match("edge", v, (v+Var(step))%variables, 1, 0)
		}
	}
	for b.Loop() {
		solveOn(b, p, Options{MaxRounds: 120, Timeout: time.Hour}, 5)
	}
}
