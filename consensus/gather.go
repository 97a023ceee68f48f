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
	n.commit(l, batch)
	l.crowd.note(len(batch)+len(l.proposals)+len(l.urgent), time.Since(began))
}

// gather takes what is waiting, or about to come. Renewals go first, but leave half of an entry to the rest.
func (l *leadership) gather(first *proposal) []*proposal {
	batch, size := []*proposal{first}, len(first.body)
	take := func(p *proposal) {
		if p.ctx.Err() == nil {
			batch, size = append(batch, p), size+len(p.body)
		}
	}
	for len(l.urgent) > 0 && len(batch) < entryCommands/2 {
		take(<-l.urgent)
	}
	hasRoom := func() bool { return len(batch) < entryCommands && size < entryBytes }
	for len(l.proposals) > 0 && hasRoom() {
		take(<-l.proposals)
	}
	expected := l.crowd.expected()
	if len(batch) >= expected {
		return batch
	}
	timeUp := time.NewTimer(min(l.crowd.took, longestGathering))
	defer timeUp.Stop()
	for (len(batch) < expected || len(l.proposals) > 0) && hasRoom() {
		select {
		case p := <-l.proposals:
			take(p)
		case p := <-l.urgent:
			take(p)
		case <-timeUp.C:
			return batch
		}
	}
	return batch
}
