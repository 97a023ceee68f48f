package consensus

import (
	"slices"

	"meshd/internal/base/limits"
	"meshd/internal/node/transport"
)

// standbysWanted is how many nodes copy the log beyond the voters.
const standbysWanted = 2

// Candidate is a member, as the choice of voters sees it.
type Candidate struct {
	ID      transport.NodeID
	MayVote bool
	Alive   bool
}

type duty uint8

const (
	spare duty = iota
	standby
	voter
)

// seat is a node that is a member, or has a duty, or both.
type seat struct {
	Candidate

	duty     duty
	member   bool
	leads    bool
	caughtUp bool
}

// move gives one node another duty.
type move struct {
	id       transport.NodeID
	from, to duty
}

func (s seat) eligible() bool { return s.member && s.MayVote }

func (s seat) moveTo(to duty) (move, bool) { return move{s.ID, s.duty, to}, true }

func where(seats []seat, test func(seat) bool) []seat {
	return slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return !test(s) })
}

// nextMove returns the one change to make next, if any. Seats are in order of seniority.
func nextMove(seats []seat) (move, bool) {
	if next, needed := nextVoterMove(seats); needed {
		return next, true
	}
	return nextStandbyMove(seats)
}

func nextVoterMove(seats []seat) (move, bool) {
	voters := where(seats, func(s seat) bool { return s.duty == voter })
	staying := where(voters, seat.eligible)
	ready := where(seats, func(s seat) bool { return s.duty == standby && s.eligible() && s.Alive && s.caughtUp })

	// Growth starts only when it can reach the next odd size.
	wanted := limits.VotersFor(len(where(seats, seat.eligible)))
	target := min(wanted, len(staying)+len(ready))
	if target == 0 {
		return move{}, false
	}
	target -= 1 - target%2

	if len(voters) > target {
		slices.Reverse(voters) // among equals, the newest goes
		// A healthy voter keeps its seat while the mesh waits for a standby to catch up.
		if least := slices.MinFunc(voters, byWorth); len(voters) > wanted || !least.Alive || !least.eligible() {
			return least.moveTo(standby)
		}
	}
	if len(ready) > 0 && len(where(staying, func(s seat) bool { return s.Alive })) < target {
		return ready[0].moveTo(voter) // promotion first; the next move demotes whom it replaces
	}
	return move{}, false
}

func byWorth(a, b seat) int { return a.worth() - b.worth() }

// worth ranks voters for demotion. The dead go first, so that a live majority remains.
func (s seat) worth() int {
	worth := 0
	for _, merit := range []bool{s.Alive, s.eligible(), s.leads} {
		worth *= 2
		if merit {
			worth++
		}
	}
	return worth
}

func nextStandbyMove(seats []seat) (move, bool) {
	standbys := where(seats, func(s seat) bool { return s.duty == standby })
	if gone := where(standbys, func(s seat) bool { return !s.member }); len(gone) > 0 {
		return gone[0].moveTo(spare)
	}
	voters := len(where(seats, func(s seat) bool { return s.duty == voter && s.eligible() }))
	wanted := standbysWanted + max(0, limits.VotersFor(len(where(seats, seat.eligible)))-voters)

	slices.Reverse(standbys)
	if len(standbys) > wanted {
		return slices.MinFunc(standbys, byWorth).moveTo(spare)
	}
	spares := where(seats, func(s seat) bool { return s.duty == spare && s.member && s.Alive })
	if len(spares) == 0 {
		return move{}, false
	}
	best := slices.MaxFunc(spares, byWorth)
	if len(standbys) < wanted || best.worth() > slices.MinFunc(standbys, byWorth).worth() {
		return best.moveTo(standby)
	}
	return move{}, false
}
