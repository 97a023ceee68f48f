package chaos

import (
	"fmt"
	"math"
	"slices"

	"meshd/api"
)

const (
	opGet    api.OpKind = "get"
	conflict            = outcome(api.CodeConflict)
	notFound            = outcome(api.CodeNotFound)
)

// boardOp is a call on a key that holds a number, which an add may not take below 0.
type boardOp struct {
	Kind      api.OpKind
	Key       string
	Number    int64        // what is put or added
	IfVersion *api.Version `json:",omitempty"`
	// The reply.
	Value   int64
	Version api.Version
}

func (op boardOp) String() string {
	text := fmt.Sprintf("%s %d", op.Kind, op.Number)
	if op.IfVersion != nil {
		text += fmt.Sprintf(" if v%d", *op.IfVersion)
	}
	return fmt.Sprintf("%s -> %d v%d", text, op.Value, op.Version)
}

type keyState struct {
	Present bool
	Value   int64
	// Newest is the highest version that the key is known to have had. If Unseen,
	// the last write got no reply, so its version is some higher one.
	Newest api.Version
	Unseen bool
}

func (s keyState) mayBeAt(version api.Version) bool {
	switch {
	case !s.Present:
		return version == 0
	case s.Unseen:
		return version > s.Newest
	}
	return version == s.Newest
}

var keyModel = model[keyState, boardOp]{step: stepKey, equal: func(a, b keyState) bool { return a == b }}

func stepKey(s keyState, e event[boardOp]) (keyState, bool) {
	op := e.Op
	next := keyState{Present: op.Kind != api.OpDelete, Newest: s.Newest}
	switch op.Kind {
	case opGet:
		if e.Outcome != done {
			return s, e.Outcome == notFound && !s.Present
		}
		return keyState{Present: true, Value: s.Value, Newest: op.Version}, s.Present && s.mayBeAt(op.Version) && s.Value == op.Value
	case api.OpAdd:
		next.Value = s.Value + op.Number
	case api.OpPut:
		next.Value = op.Number
	default:
	}
	versionFits := op.IfVersion == nil || s.mayBeAt(*op.IfVersion)
	allowed := versionFits && next.Value >= 0 && (s.Present || next.Present)
	switch {
	case e.Outcome == conflict:
		return s, !versionFits || next.Value < 0 || op.IfVersion != nil && s.Unseen
	case e.Outcome == notFound:
		return s, versionFits && !s.Present && !next.Present
	case e.Outcome == unknown && !allowed:
		return s, true
	case e.Outcome == unknown || !next.Present:
		next.Unseen = next.Present
		return next, allowed && (e.Outcome == done || e.Outcome == unknown)
	}
	next.Newest = op.Version
	return next, e.Outcome == done && allowed && op.Version > s.Newest && (op.Kind != api.OpAdd || op.Value == next.Value)
}

// checkKey lets a write with no verdict take effect at any later time, or, by
// coming last, not at all.
func checkKey(s *stage, key string, events []event[boardOp]) error {
	events = slices.DeleteFunc(events, func(e event[boardOp]) bool { return e.Outcome == unknown && e.Op.Kind == opGet })
	for i := range events {
		if events[i].Outcome == unknown {
			events[i].Return = math.MaxInt64
		}
	}
	return keyModel.check(s, key, events, searchTime)
}
