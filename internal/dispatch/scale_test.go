package dispatch_test

import (
	"testing"

	"meshd/internal/dispatch"
	"meshd/internal/dispatch/dispatchtest"
	"meshd/internal/limits"
)

// However long the queue, a home sees no larger situation than this.
func BenchmarkLoneTasks(b *testing.B) {
	const workers = 16
	s := dispatchtest.Shape{Tasks: limits.PlacedAtOnce, Workers: workers, Slots: limits.PlacedAtOnce / workers / 2, Eligible: 1}.Draw(1, nodes)
	for b.Loop() {
		if _, err := dispatch.Solved(b.Context(), s, 0); err != nil {
			b.Fatal(err)
		}
	}
}
