package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"meshd/api"
)

type lockCall string

const (
	callStart   lockCall = "start"
	callRenew   lockCall = "renew"
	callEnd     lockCall = "end"
	callAcquire lockCall = "acquire"
	callRelease lockCall = "release"
	callList    lockCall = "list"
)

// grant is a hold on a name. The zero grant is nobody's.
type grant struct {
	Owner string // unique to a lease
	Fence api.Fence
}

type lockOp struct {
	Kind        lockCall
	Name, Owner string
	TTL         time.Duration `json:",omitzero"`
	Wait        time.Duration `json:",omitzero"`
	Fence       api.Fence     `json:",omitzero"` // granted or released
	Saw         grant         `json:",omitzero"` // the holder that a list or a refusal named
}

func (op lockOp) String() string {
	text := fmt.Sprintf("%s %s", op.Owner, op.Kind)
	if op.Fence != 0 {
		text += fmt.Sprintf(" #%d", op.Fence)
	}
	if op.Saw != (grant{}) {
		text += fmt.Sprintf(" saw %s #%d", op.Saw.Owner, op.Saw.Fence)
	}
	return text
}

// lockState is one name. Expiry is no operation: a holder goes when a call shows
// that it has, and only if that call can have taken effect late enough.
type lockState struct {
	holder grant
	fence  api.Fence     // the highest so far
	now    time.Duration // the earliest that the latest call can have taken effect
	over   []string      // leases that have ended and still have calls to come, sorted
}

func (s lockState) equal(other lockState) bool {
	return s.holder == other.holder && s.fence == other.fence && s.now == other.now && slices.Equal(s.over, other.over)
}

// lockFacts is what the whole history says of leases and grants. With it, a call
// whose outcome is unknown need not stay open in the search, where each would
// double the work.
type lockFacts struct {
	mayEnd     map[string]time.Duration // the earliest that a lease may end unacknowledged
	lastReturn map[string]time.Duration
	mayRelease map[grant]time.Duration // when a release of unknown outcome was sent
}

func checkLock(s *stage, name string, events []event[lockOp]) error {
	known := slices.DeleteFunc(slices.Clone(events), func(e event[lockOp]) bool { return e.Outcome == unknown })
	known = append(known, unacknowledgedGrants(events)...)
	facts := gatherFacts(events, known)
	return model[lockState, lockOp]{step: facts.step, equal: lockState.equal}.check(s, name, known, searchTime)
}

func gatherFacts(all, known []event[lockOp]) lockFacts {
	f := lockFacts{map[string]time.Duration{}, map[string]time.Duration{}, map[grant]time.Duration{}}
	for _, e := range known {
		owner := e.Op.Owner
		f.lastReturn[owner] = max(f.lastReturn[owner], e.Return)
		if e.Outcome == done && (e.Op.Kind == callStart || e.Op.Kind == callRenew) {
			f.mayEnd[owner] = max(f.mayEnd[owner], e.Call+e.Op.TTL)
		}
	}
	for _, e := range all {
		switch owner := e.Op.Owner; {
		case e.Outcome == unknown && e.Op.Kind == callEnd:
			f.mayEnd[owner] = min(f.mayEnd[owner], e.Call)
		case e.Outcome == unknown && e.Op.Kind == callRelease:
			f.mayRelease[grant{owner, e.Op.Fence}] = e.Call
		}
	}
	return f
}

// unacknowledgedGrants finds the acquires that never told their callers of a grant
// that someone else saw. One that nobody saw left no trace, and is left out.
func unacknowledgedGrants(events []event[lockOp]) (grants []event[lockOp]) {
	acknowledged := map[grant]bool{}
	open := map[string]event[lockOp]{} // a lease's last acquire, at most
	for _, e := range events {
		switch {
		case e.Op.Kind == callAcquire && e.Outcome == done:
			acknowledged[grant{e.Op.Owner, e.Op.Fence}] = true
		case e.Op.Kind == callAcquire && (e.Outcome == unknown || e.Outcome == gone):
			open[e.Op.Owner] = e
		}
	}
	for _, e := range events {
		saw := e.Op.Saw
		if acquire, isOpen := open[saw.Owner]; isOpen && !acknowledged[saw] && acquire.Call <= e.Return {
			acquire.Op.Fence, acquire.Outcome, acquire.Return = saw.Fence, done, e.Return
			grants = append(grants, acquire)
			delete(open, saw.Owner)
		}
	}
	return grants
}

func (f lockFacts) step(s lockState, e event[lockOp]) (lockState, bool) {
	op := e.Op
	s.now = max(s.now, e.Call)
	s.over = slices.DeleteFunc(slices.Clone(s.over), func(owner string) bool { return f.lastReturn[owner] < s.now })
	legal := false
	switch {
	case e.Outcome == gone && op.Kind != callStart && op.Kind != callList:
		f.expire(&s, op.Owner)
		legal = true
	case e.Outcome == busy && op.Kind == callAcquire:
		// A wait may run out in the same entry as its holder, and then names none.
		legal = op.Saw == s.holder && op.Saw != grant{} || op.Saw == grant{} && op.Wait > 0
	case e.Outcome == done && op.Kind == callList:
		if op.Saw == (grant{}) {
			f.vacate(&s)
		}
		legal = op.Saw == s.holder
	case e.Outcome == done:
		legal = !slices.Contains(s.over, op.Owner) && f.perform(&s, op)
	}
	return s, legal && s.now <= e.Return
}

func (f lockFacts) perform(s *lockState, op lockOp) (legal bool) {
	switch own := (grant{op.Owner, op.Fence}); op.Kind {
	case callAcquire:
		f.vacate(s)
		legal = op.Fence > s.fence && !slices.Contains(s.over, op.Owner)
		s.holder, s.fence = own, op.Fence
	case callRelease:
		legal = s.holder == own
		s.holder = grant{}
	case callEnd:
		s.end(op.Owner)
		legal = true
	case callStart, callRenew, callList:
		legal = true
	}
	return legal
}

// vacate moves time on to when the holder may have gone without a word.
func (f lockFacts) vacate(s *lockState) {
	if sent, maybe := f.mayRelease[s.holder]; maybe {
		s.now, s.holder = max(s.now, min(sent, f.mayEnd[s.holder.Owner])), grant{}
	} else if s.holder != (grant{}) {
		f.expire(s, s.holder.Owner)
	}
}

func (f lockFacts) expire(s *lockState, owner string) {
	if !slices.Contains(s.over, owner) {
		s.now = max(s.now, f.mayEnd[owner])
		s.end(owner)
	}
}

func (s *lockState) end(owner string) {
	s.over = append(s.over, owner)
	slices.Sort(s.over)
	if s.holder.Owner == owner {
		s.holder = grant{}
	}
}

var errFenceOrder = errors.New("a fence went backwards")

// checkFenceOrder covers what a model of one name cannot: fences rise across names.
func checkFenceOrder(events []event[lockOp]) error {
	grants := slices.DeleteFunc(slices.Clone(events), func(e event[lockOp]) bool { return e.Op.Kind != callAcquire || e.Outcome != done })
	slices.SortFunc(grants, func(a, b event[lockOp]) int { return cmp.Compare(a.Op.Fence, b.Op.Fence) })
	var askedLast event[lockOp] // of those with lower fences
	for i, e := range grants {
		if i > 0 && grants[i-1].Op.Fence == e.Op.Fence {
			return fmt.Errorf("%w: %v repeats %v", errFenceOrder, e.Op, grants[i-1].Op)
		}
		if e.Return < askedLast.Call {
			return fmt.Errorf("%w: %v was asked for after %v returned", errFenceOrder, askedLast.Op, e.Op)
		}
		if e.Call > askedLast.Call {
			askedLast = e
		}
	}
	return nil
}
