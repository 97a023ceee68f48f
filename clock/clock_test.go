package clock_test

import (
	"slices"
	"testing"

	"meshd/clock"
)

func TestThreeProcessesExchangeMessages(t *testing.T) {
	var o, c, tester clock.Clock
	o1, o2 := o.Tick(), o.Tick()
	c1, c2, c3 := c.Receive(o2), c.Tick(), c.Tick()
	t1, t2 := tester.Tick(), tester.Tick()
	o3, o4, o5 := o.Receive(t2), o.Receive(c3), o.Tick()

	var stamps []clock.Stamp
	for node, times := range map[string][]clock.Time{"o": {o1, o2, o3, o4, o5}, "c": {c1, c2, c3}, "t": {t1, t2}} {
		for _, time := range times {
			stamps = append(stamps, clock.Stamp{Time: time, Node: node})
		}
	}
	slices.SortFunc(stamps, clock.Stamp.Compare)
	want := []clock.Stamp{
		{1, "o"}, {1, "t"}, {2, "o"}, {2, "t"}, {3, "c"}, {3, "o"}, {4, "c"}, {5, "c"}, {6, "o"}, {7, "o"},
	}
	if !slices.Equal(stamps, want) {
		t.Fatalf("order = %v, want %v", stamps, want)
	}
}

func TestRestartNeverRunsBackwards(t *testing.T) {
	var disk, latest clock.Time
	writes := 0
	for _, jump := range []clock.Time{0, 5, 1 << 30, 0} {
		var c clock.Clock
		c.Receive(disk)
		c.Persist(func(ceiling clock.Time) { disk = ceiling; writes++ })
		if first := c.Tick(); first <= latest {
			t.Fatalf("restarted at %d, after %d", first, latest)
		}
		c.Receive(c.Now() + jump)
		for range 1000 {
			latest = c.Tick()
		}
	}
	if writes != 5 {
		t.Fatalf("%d writes, want one for each start and one for the long jump", writes)
	}
}
