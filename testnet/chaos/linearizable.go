package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	errNotLinearizable = errors.New("no order of the calls fits the model")
	errUndecided       = errors.New("the search for an order of the calls ran out of time")
)

const searchTime = time.Minute

// model is a sequential specification, which starts from the zero State.
type model[State, Op any] struct {
	// step must not change the state that it is given.
	step  func(State, event[Op]) (State, bool)
	equal func(a, b State) bool
}

// check has Porcupine judge one independent part of a history. Unless that passes,
// it saves Porcupine's page under the part's name.
func (m model[State, Op]) check(s *stage, part string, events []event[Op], limit time.Duration) error {
	spec := porcupine.Model{
		Init: func() any { return *new(State) },
		Step: func(state, input, _ any) (bool, any) {
			next, legal := m.step(state.(State), input.(event[Op]))
			return legal, next
		},
		Equal: func(a, b any) bool { return m.equal(a.(State), b.(State)) },
		DescribeOperation: func(input, _ any) string {
			e := input.(event[Op])
			return fmt.Sprintf("%v: %s", e.Op, e.Outcome)
		},
		DescribeState: func(state any) string { return fmt.Sprintf("%+v", state) },
	}
	operations := make([]porcupine.Operation, len(events))
	for i, e := range events {
		operations[i] = porcupine.Operation{ClientId: e.Worker, Input: e, Call: int64(e.Call), Return: int64(e.Return)}
	}
	verdict := errNotLinearizable
	switch porcupine.CheckOperationsTimeout(spec, operations, limit) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		verdict = errUndecided
	case porcupine.Illegal:
	}
	_, info := porcupine.CheckOperationsVerbose(spec, operations, limit)
	var page bytes.Buffer
	err := porcupine.Visualize(spec, info, &page)
	return errors.Join(fmt.Errorf("%w; see %s.html", verdict, part), err, s.save(part+".html", page.Bytes()))
}
