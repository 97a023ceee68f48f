// Package gcpace gives a busy node's garbage more room. With the few megabytes that a
// node keeps, Go's usual pace would collect a hundred times a second under load, while a
// fixed allowance would swell a node that is idle.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	usualPercent = 100
	tightPercent = 25
	roomBytes    = 32 << 20
	// Collections closer together than busyGap mean load, and further apart than calmGap its end.
	busyGap = 100 * time.Millisecond
	calmGap = 10 * time.Second
	// leastHeapBytes is the size below which Go scales its own minimum by the percentage.
	leastHeapBytes = 4 << 20
)

// Start paces the whole process from now on, unless GOGC is set.
func Start() {
	if os.Getenv("GOGC") == "" {
		afterNextCollection(pace{last: time.Now()})
	}
}

var tightened atomic.Int32

// Tighten is for work that holds much and then allocates little, for which the usual pace would
// double the heap. It lasts from the next collection until the result is called.
func Tighten() (loosen func()) {
	tightened.Add(1)
	return func() { tightened.Add(-1) }
}

type pace struct {
	last time.Time
	busy bool
}

func afterNextCollection(p pace) {
	runtime.AddCleanup(new(*int), func(p pace) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(live)
		p = p.at(time.Now())
		debug.SetGCPercent(p.percent(live[0].Value.Uint64(), live[1].Value.Uint64()))
		afterNextCollection(p)
	}, p)
}

func (p pace) at(now time.Time) pace {
	gap := now.Sub(p.last)
	return pace{last: now, busy: gap < busyGap || p.busy && gap < calmGap}
}

// percent gives a large heap room for as much as it has with pointers in it, since the rest costs a collection nothing.
func (p pace) percent(liveBytes, scannedBytes uint64) int {
	if tightened.Load() > 0 && liveBytes > roomBytes/2 {
		return tightPercent
	}
	if !p.busy && liveBytes <= roomBytes {
		return usualPercent
	}
	return max(tightPercent, int(100*max(roomBytes, min(scannedBytes, liveBytes))/max(liveBytes, leastHeapBytes)))
}
