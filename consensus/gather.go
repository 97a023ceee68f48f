package consensus

import (
	"slices"
	"time"
)

// An entry waits for its crowd no longer than the last one took, which is what missing it would cost.
const longestGathering = 4 * time.Millisecond

// crowd is what the last few entries say of how many callers are taking turns. Callers
// that one entry has answered come back together, and one that waits for the others
// spares them a second entry. A lone caller never waits.
type crowd struct {
	recent [3]int // of each entry: its proposals, and those that had come by its end
	next   int
	took   time.Duration // the last entry
}

func (c *crowd) note(callers int, took time.Duration) {
	c.recent[c.next], c.next, c.took = callers, (c.next+1)%len(c.recent), took
}

func (c *crowd) expected() int { return slices.Max(c.recent[:]) }

func (n *Node) commitWithCompany(l *leadership, first *proposal) {
	batch := l.gather(first)
	began := time.Now()
	n.commit(l, batch.proposals)
	l.crowd.note(batch.callers+len(l.proposals), time.Since(began))
}

type batch struct {
	proposals []*proposal
	bytes     int
	callers   int // renewals do not count: their senders are not about to come back
}

func (b *batch) take(p *proposal) {
	if p.ctx.Err() != nil && len(b.proposals) > 0 {
		return
	}
	if b.proposals, b.bytes = append(b.proposals, p), b.bytes+len(p.body); !p.urgent {
		b.callers++
	}
}

func (b *batch) hasRoom() bool { return len(b.proposals) < entryCommands && b.bytes < entryBytes }

// gather takes what is waiting, or about to come. Renewals go first, but leave half of an entry to the rest.
func (l *leadership) gather(first *proposal) (b batch) {
	b.take(first)
	for len(l.urgent) > 0 && len(b.proposals) < entryCommands/2 {
		b.take(<-l.urgent)
	}
	for len(l.proposals) > 0 && b.hasRoom() {
		b.take(<-l.proposals)
	}
	expected := l.crowd.expected()
	if b.callers >= expected {
		return b
	}
	timeUp := time.NewTimer(min(l.crowd.took, longestGathering))
	defer timeUp.Stop()
	for (b.callers < expected || len(l.proposals) > 0) && b.hasRoom() {
		select {
		case p := <-l.proposals:
			b.take(p)
		case p := <-l.urgent:
			b.take(p)
		case <-timeUp.C:
			return b
		}
	}
	return b
}
