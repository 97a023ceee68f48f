package dmutex

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkCycle takes and releases one name beside other locks, a hundredth of them patterns.
func BenchmarkCycle(b *testing.B) {
	for _, held := range []int{0, 10_000, 100_000} {
		b.Run(fmt.Sprint(held, " held"), func(b *testing.B) {
			table := New(Counters{})
			others, _ := table.NewLease("others", time.Hour, "", 0)
			for i := range held {
				name := fmt.Sprintf("files/p/dir%d/file%d.go", i%1000, i)
				if i%100 == 0 {
					name = fmt.Sprintf("files/p/other%d/**", i)
				}
				if _, err := table.Acquire(RequestID{1, byte(i), byte(i >> 8), byte(i >> 16)}, Want{Lease: others, Names: []string{name}}, 0); err != nil {
					b.Fatal(err)
				}
			}
			lease, _ := table.NewLease("own", time.Hour, "", 0)
			for b.Loop() {
				request, err := table.Acquire(RequestID{}, Want{Lease: lease, Names: []string{"files/p/dir7/new.go"}}, 0)
				if err != nil || table.Release(lease, request.Fence) != nil {
					b.Fatal(err)
				}
				table.TakeChanges()
			}
		})
	}
}
