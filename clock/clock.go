// Package clock keeps Lamport time (Lamport, "Time, Clocks, and the Ordering of
// Events in a Distributed System", 1978). If one event can have caused another,
// the first has the smaller Time. It says nothing about wall time.
package clock

import (
	"cmp"
	"sync"
)

// Time is a Lamport time. The zero Time comes before every event.
type Time uint64

// Stamp places an event in the total order: by Time, then by node name.
type Stamp struct {
	Time Time
	Node string
}

// Compare returns -1, 0 or +1 as s comes before, is, or comes after other.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Time, other.Time), cmp.Compare(s.Node, other.Node))
}

// reservation is how far ahead of its time a durable clock stores its ceiling,
// so that it writes once in a million events.
const reservation = 1 << 20

// Clock is one process's Lamport clock, safe for concurrent use. The zero Clock
// starts at zero and is not durable.
type Clock struct {
	mu      sync.Mutex
	now     Time
	ceiling Time
	store   func(ceiling Time)
}

// Persist makes the clock durable: from now on it calls store before it hands out
// any time above the last ceiling. A clock that starts by receiving the last
// ceiling stored never runs backwards across a restart.
func (c *Clock) Persist(store func(ceiling Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store = store
	c.advanceTo(c.now + 1)
}

// Now returns the time of the latest event.
func (c *Clock) Now() Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Tick records a local event or a send, and returns its time.
func (c *Clock) Tick() Time { return c.Receive(0) }

// Receive records the receipt of a message sent at the given time, and returns
// the time of the receipt.
func (c *Clock) Receive(sent Time) Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advanceTo(max(c.now, sent) + 1)
	return c.now
}

func (c *Clock) advanceTo(next Time) {
	if c.store != nil && next > c.ceiling {
		c.ceiling = next + reservation
		c.store(c.ceiling)
	}
	c.now = next
}
