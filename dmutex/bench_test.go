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
			benchmarkCycle(b, held, func(i int) string {
				if i%100 == 0 {
					return fmt.Sprintf("files/p/other%d/**", i)
				}
				return fmt.Sprintf("files/p/dir%d/file%d.go", i%1000, i)
			}, "files/p/dir7/new.go")
		})
	}
}

// BenchmarkCycleBesideStars does the same beside patterns that only their ends tell apart.
func BenchmarkCycleBesideStars(b *testing.B) {
	for _, c := range []struct{ title, held, own string }{
		{"file by extensions", "files/p/**/*.e%d", "files/p/dir7/new.go"},
		{"extension by extensions", "files/p/**/*.e%d", "files/p/**/*.go"},
		{"name by names", "**/name%d", "**/new"},
	} {
		b.Run(c.title, func(b *testing.B) {
			benchmarkCycle(b, 2000, func(i int) string { return fmt.Sprintf(c.held, i) }, c.own)
		})
	}
}

func benchmarkCycle(b *testing.B, held int, nameOf func(int) string, own string) {
	table := New(Counters{})
	others, _ := table.NewLease("others", time.Hour, "", 0)
	for i := range held {
		if _, err := table.Acquire(RequestID{1, byte(i), byte(i >> 8), byte(i >> 16)}, Want{Lease: others, Names: []string{nameOf(i)}}, 0); err != nil {
			b.Fatal(err)
		}
	}
	lease, _ := table.NewLease("own", time.Hour, "", 0)
	for b.Loop() {
		request, err := table.Acquire(RequestID{}, Want{Lease: lease, Names: []string{own}}, 0)
		if err != nil || table.Release(lease, request.Fence) != nil {
			b.Fatal(err)
		}
		table.TakeChanges()
	}
}
