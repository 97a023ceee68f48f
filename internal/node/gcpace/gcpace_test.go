package gcpace

import (
	"testing"
	"time"
)

func TestOnlyABusySmallHeapGetsMoreRoom(t *testing.T) {
	p := pace{last: time.Now()}
	for _, step := range []struct {
		gap     time.Duration
		live    uint64
		percent int
	}{
		{time.Second, 8 << 20, 100}, {10 * time.Millisecond, 8 << 20, 400}, {time.Second, 0, 800}, {time.Second, 1 << 30, 100}, {time.Minute, 8 << 20, 100},
	} {
		if p = p.at(p.last.Add(step.gap)); p.percent(step.live, step.live) != step.percent {
			t.Errorf("%+v: got %d", step, p.percent(step.live, step.live))
		}
	}
}

func TestALargeHeapGetsLessRoomWhileItIsTightened(t *testing.T) {
	loosen := Tighten()
	small, large := pace{}.percent(1<<20, 1<<20), pace{}.percent(1<<30, 1<<30)
	if loosen(); small != 100 || large != 25 || (pace{}).percent(1<<30, 1<<30) != 100 {
		t.Errorf("%d%% for a small heap, and %d%% for a large one", small, large)
	}
}

func TestBytesWithNoPointersEarnNoRoom(t *testing.T) {
	if got := (pace{}).percent(100<<20, 40<<20); got != 40 {
		t.Errorf("got %d%%", got)
	}
}
