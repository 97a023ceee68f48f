package chaos

import (
	"errors"
	"testing"
	"time"

	"meshd/api"
)

// at is a call of a lease with a TTL of 100 ms, from one millisecond to another.
func at(from, to int, owner string, kind lockCall, fence api.Fence, result outcome) event[lockOp] {
	return event[lockOp]{
		Call: time.Duration(from) * time.Millisecond, Return: time.Duration(to) * time.Millisecond, Outcome: result,
		Op: lockOp{Kind: kind, Owner: owner, Fence: fence, TTL: 100 * time.Millisecond},
	}
}

func seeing(holder grant, e event[lockOp]) event[lockOp] {
	e.Op.Saw = holder
	return e
}

func TestTheLockModelAtItsEdges(t *testing.T) {
	type calls = []event[lockOp]
	aHolds := calls{at(0, 1, "a", callStart, 0, done), at(0, 1, "b", callStart, 0, done), at(2, 3, "a", callAcquire, 1, done)}
	for name, c := range map[string]struct {
		then  calls
		legal bool
	}{
		"expiry at the TTL":             {calls{at(4, 100, "b", callAcquire, 2, done)}, true},
		"expiry just before it":         {calls{at(4, 99, "b", callAcquire, 2, done)}, false},
		"expiry despite a renewal":      {calls{at(50, 51, "a", callRenew, 0, done), at(4, 149, "b", callAcquire, 2, done)}, false},
		"a renewal that timed out":      {calls{at(50, 51, "a", callRenew, 0, unknown), at(4, 100, "b", callAcquire, 2, done)}, true},
		"a release that timed out":      {calls{at(4, 5, "a", callRelease, 1, unknown), at(8, 9, "b", callAcquire, 2, done)}, true},
		"one that did not take effect":  {calls{at(4, 5, "a", callRelease, 1, unknown), seeing(grant{"a", 1}, at(8, 9, "b", callList, 0, done))}, true},
		"a release after a takeover":    {calls{at(4, 100, "b", callAcquire, 2, done), at(101, 102, "a", callRelease, 1, done)}, false},
		"a lease back from the dead":    {calls{at(4, 100, "b", callAcquire, 2, done), at(101, 102, "a", callEnd, 0, done)}, false},
		"a grant that is forgotten":     {calls{at(4, 5, "b", callList, 0, done)}, false},
		"a fence used twice":            {calls{at(4, 5, "a", callRelease, 1, done), at(6, 7, "b", callAcquire, 1, done)}, false},
		"a stale holder":                {calls{at(4, 5, "a", callRelease, 1, done), seeing(grant{"a", 1}, at(6, 7, "b", callAcquire, 0, busy))}, false},
		"a grant that nobody asked for": {calls{at(4, 5, "a", callRelease, 1, done), seeing(grant{"b", 2}, at(8, 9, "a", callList, 0, done))}, false},
		"a grant that timed out": {calls{
			at(4, 5, "b", callAcquire, 0, unknown), at(6, 7, "a", callRelease, 1, done), seeing(grant{"b", 2}, at(8, 9, "a", callList, 0, done)),
		}, true},
		"a grant to a waiter that expired": {calls{
			at(50, 51, "a", callRenew, 0, done), at(4, 121, "b", callAcquire, 2, done), at(110, 111, "b", callRenew, 0, gone), at(120, 121, "a", callRelease, 1, done),
		}, false},
	} {
		err := checkLock(newStage(Config{Evidence: t.TempDir()}), "lock", append(aHolds, c.then...))
		if c.legal && err != nil || !c.legal && !errors.Is(err, errNotLinearizable) {
			t.Errorf("%s: legal is %v, but got %v", name, c.legal, err)
		}
	}
}

func TestFencesMustRiseAcrossNames(t *testing.T) {
	first := at(0, 5, "a", callAcquire, 2, done)
	if err := checkFenceOrder([]event[lockOp]{first, at(4, 7, "b", callAcquire, 1, done)}); err != nil {
		t.Errorf("concurrent grants: %v", err)
	}
	for _, second := range []event[lockOp]{at(6, 7, "b", callAcquire, 1, done), at(4, 7, "b", callAcquire, 2, done)} {
		if err := checkFenceOrder([]event[lockOp]{first, second}); !errors.Is(err, errFenceOrder) {
			t.Errorf("%v: got %v", second.Op, err)
		}
	}
}

func TestAnUndecidedSearchFails(t *testing.T) {
	const concurrent = 60 // of which every subset must be tried
	hopeless := model[int, int]{
		step:  func(steps int, _ event[int]) (int, bool) { return steps + 1, steps < concurrent-1 },
		equal: func(a, b int) bool { return a == b },
	}
	events := make([]event[int], concurrent)
	for i := range events {
		events[i] = event[int]{Worker: i, Return: 1}
	}
	if err := hopeless.check(newStage(Config{Evidence: t.TempDir()}), "part", events, 20*time.Millisecond); !errors.Is(err, errUndecided) {
		t.Errorf("got %v", err)
	}
}
