package membership

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"meshd/internal/base/codec"
	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// branching is how many nodes each passes a large mesh's roster to. Three levels then reach over 4,000.
const branching = 16

var errStillBehind = errors.New("it does not take the roster")

// relay passes one roster down a tree in which the members stand in their order of joining, so that
// each keeps its few links as the mesh grows. The leader stands above them all.
type relay struct {
	*Service

	roster  *Roster
	present []transport.NodeID
	// deposed led before, and may be frozen. Those below it must not wait for that to be found out.
	deposed    transport.NodeID
	sent       *deliveries
	heldBefore map[transport.NodeID]version // from the last pass
}

// deliveries is what one pass has sent, and to whom.
type deliveries struct {
	mu      sync.Mutex
	held    map[transport.NodeID]version // by each node that was called, as it said
	encoded map[version][]byte           // what brings a node up from there, which most children share
}

func newDeliveries() *deliveries {
	return &deliveries{held: map[transport.NodeID]version{}, encoded: map[version][]byte{}}
}

func (d *deliveries) note(id transport.NodeID, has version) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held[id] = has
}

func (d *deliveries) versions() map[transport.NodeID]version {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.held)
}

func (d *deliveries) encode(roster *Roster, since version) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.encoded[since] == nil {
		d.encoded[since] = codec.MustMarshal(roster.since(since))
	}
	return d.encoded[since]
}

// relayRosters is every node's part in a large mesh. What it fails to pass on, the roll call repairs.
func (s *Service) relayRosters() {
	var last *Roster
	var deposed transport.NodeID
	for sent := newDeliveries(); ; {
		news := s.news.next()
		if roster := s.roster.Load(); roster != last && roster.isLarge() && roster.Leader != "" {
			if last != nil && last.Leader != roster.Leader {
				deposed = last.Leader
			}
			r := relay{Service: s, roster: roster, present: roster.present(), deposed: deposed, sent: newDeliveries(), heldBefore: sent.versions()}
			if roster.Leader == s.Self.ID {
				r.tellDeparted(last)
				r.passBelow(-1)
				// Changes cost little to send, but each node copies the whole to take them in.
				_ = retry.Sleep(s.ctx, offerGap+roster.gap(readGapPerMember), nil) // the select checks ctx
			} else if at := slices.Index(r.present, s.Self.ID); at >= 0 {
				r.passBelow(at)
			}
			r.hangUpOnOthers()
			last, sent = roster, r.sent
		}
		select {
		case <-news:
		case <-s.ctx.Done():
			return
		}
	}
}

// passBelow also does the work of any child that cannot. One that is only late is left to the
// roll call, or in an overloaded mesh every node would call all those below it.
func (r relay) passBelow(parent int) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for at := branching * (parent + 1); at < min(branching*(parent+2), len(r.present)); at++ {
		calls.Go(func() {
			switch id := r.present[at]; {
			case id == r.roster.Leader || r.roster.isDown(id):
			case id == r.deposed:
				calls.Go(func() { _ = r.bringUp(id) })
			default:
				if err := r.bringUp(id); err == nil || errors.Is(err, context.DeadlineExceeded) {
					return
				}
			}
			r.passBelow(at)
		})
	}
}

// hangUpOnOthers keeps a node from collecting links to those that it has stood in for, or that have moved in the tree.
func (r relay) hangUpOnOthers() {
	held := r.sent.versions()
	for id := range r.heldBefore {
		if _, called := held[id]; !called {
			r.sideLane.HangUp(id)
		}
	}
}

// tellDeparted reaches those that have just dropped out of the tree.
func (r relay) tellDeparted(last *Roster) {
	if last == nil {
		return
	}
	for at, was := range last.Members[:min(len(last.Members), len(r.roster.Members))] {
		if was.Standing != state.Gone && r.roster.Members[at].Standing == state.Gone && !last.isDown(was.ID) {
			r.running.Go(func() { _ = r.bringUp(was.ID) }) // or it finds out once it misses the roll call
		}
	}
}

// bringUp offers a node what it is thought to lack. If it has less, its reply says what to send.
func (r relay) bringUp(id transport.NodeID) error {
	ctx, cancel := context.WithTimeout(r.ctx, callTime)
	defer cancel()
	has, known := r.heldBefore[id]
	if !known {
		has = r.roster.Version
	}
	defer func() { r.sent.note(id, has) }()
	for range 2 {
		reply, err := r.sideLane.Call(ctx, id, string(offerChanges), r.sent.encode(r.roster, has))
		if err == nil {
			err = codec.Unmarshal(reply, &has)
		}
		if err != nil || !r.roster.Version.after(has) {
			return err
		}
	}
	return errStillBehind
}
