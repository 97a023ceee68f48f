package membership

import (
	"iter"
	"reflect"
	"slices"

	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// In a large mesh a roster travels as changes: a Roster with Since set, whose Members and Addrs have
// only the entries that changed after that serial. A member keeps its place for good, so changes
// can be laid over any roster that this one descends from, and that is at least that new.

// forebearsKept is how many elections a node may miss and still be sent only changes.
const forebearsKept = 8

func (r *Roster) descendsFrom(v version) bool {
	return v.Serial > 0 && (v.Term == r.Version.Term ||
		slices.ContainsFunc(r.Forebears, func(last version) bool { return v.Term == last.Term && v.Serial <= last.Serial }))
}

// basis is the version that changes may start from. A saved roster is none, since it has the node's own addresses.
func (r *Roster) basis() version {
	if r.wasSaved {
		return version{}
	}
	return r.Version
}

// entry is all that a roster says of one member. The peer is zero if it gives no address.
type entry struct {
	member state.Member
	peer   transport.Peer
}

func (r *Roster) entries() iter.Seq2[int, entry] {
	return func(yield func(int, entry) bool) {
		addrs := r.Addrs // in the order of Members
		for at, member := range r.Members {
			e := entry{member: member}
			if len(addrs) > 0 && addrs[0].ID == member.ID {
				e.peer, addrs = addrs[0], addrs[1:]
			}
			if !yield(at, e) {
				return
			}
		}
	}
}

func (r *Roster) add(e entry) {
	if r.Members = append(r.Members, e.member); e.peer.ID != "" {
		r.Addrs = append(r.Addrs, e.peer)
	}
}

// changedAt is a serial after which an entry has not changed.
func (r *Roster) changedAt(at int) uint64 {
	if r.changed == nil {
		return r.Version.Serial
	}
	return r.changed[at]
}

// noteChanges dates the entries of a leader's next roster against its last, and reports whether it says anything new.
func (r *Roster) noteChanges(last *Roster) (differs bool) {
	differs = len(r.Members) != len(last.Members) || !reflect.DeepEqual(r.heading(), last.heading())
	next, stop := iter.Pull2(last.entries())
	defer stop()
	changed := make([]uint64, len(r.Members))
	for at, e := range r.entries() {
		if _, old, listed := next(); listed && old.peer == e.peer && reflect.DeepEqual(&last.Members[at], &r.Members[at]) {
			changed[at] = last.changedAt(at)
		} else {
			changed[at], differs = r.Version.Serial, true
		}
	}
	if r.isLarge() && !last.wasSaved {
		if r.changed, r.Forebears = changed, last.Forebears; last.Version.Term != r.Version.Term {
			r.Forebears = append(slices.Clone(last.Forebears[max(0, len(last.Forebears)+1-forebearsKept):]), last.Version)
		}
	}
	return differs
}

// heading is what a roster says apart from its entries and its history.
func (r Roster) heading() Roster {
	r.Version.Serial, r.Members, r.Addrs, r.Forebears, r.changed = 0, nil, nil, nil, nil
	return r
}

// since returns what a node with some version needs in order to have this roster.
func (r *Roster) since(has version) *Roster {
	if !r.isLarge() || r.wasSaved || !r.descendsFrom(has) {
		return r
	}
	changes := *r
	changes.Since, changes.Members, changes.Addrs, changes.changed = has.Serial, nil, nil, nil
	for at, e := range r.entries() {
		if r.changedAt(at) > has.Serial {
			changes.add(e)
		}
	}
	return &changes
}

// with returns the whole roster that an offered one stands for, or nil if it is changes that do not fit r.
func (r *Roster) with(offered *Roster) *Roster {
	if offered.Since == 0 {
		return offered
	}
	if !offered.descendsFrom(r.basis()) || r.Version.Serial < offered.Since {
		return nil
	}
	var changes []entry
	for _, e := range offered.entries() {
		changes = append(changes, e)
	}
	whole, size := *offered, len(r.Members)+len(changes)
	whole.Since, whole.Members, whole.Addrs = 0, slices.Grow([]state.Member(nil), size), slices.Grow([]transport.Peer(nil), size)
	put := func(e entry, serial uint64) {
		whole.add(e)
		whole.changed = append(whole.changed, serial)
	}
	for at, e := range r.entries() {
		if len(changes) > 0 && changes[0].member.ID == e.member.ID {
			put(changes[0], offered.Version.Serial)
			changes = changes[1:]
		} else {
			put(e, r.changedAt(at))
		}
	}
	for _, e := range changes {
		put(e, offered.Version.Serial)
	}
	return &whole
}
