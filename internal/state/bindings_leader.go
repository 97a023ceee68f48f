package state

import (
	"context"

	"meshd/consensus"
	"meshd/internal/base/codec"
	"meshd/internal/node/transport"
	"meshd/internal/state/tasks"
)

const methodBind = "bind"

// Forwarder calls a method on whichever node leads; consensus.Node is one.
type Forwarder interface {
	Forward(ctx context.Context, method string, body []byte) ([]byte, error)
	HandleAsLeader(method string, handler transport.Handler)
}

// Binder is a Store whose bindings go by way of the leader's, which adds the takes that wait
// there. That saves those workers an entry.
type Binder struct {
	*Store

	machine *Machine
	leader  Forwarder
}

// NewBinder also has the node serve other homes while it leads.
func NewBinder(store *Store, machine *Machine, leader Forwarder) *Binder {
	leader.HandleAsLeader(methodBind, store.bindWithTakes)
	return &Binder{store, machine, leader}
}

// Start proposes a home's bindings.
func (b *Binder) Start(ctx context.Context, bindings []tasks.Binding) (granted []bool, index uint64, err error) {
	if b.machine.Version() < bindAndTakeCommand.Since {
		return b.Store.Start(ctx, bindings)
	}
	result, err := decodeOutcome(b.leader.Forward(ctx, methodBind, codec.MustMarshal(bindings)))
	return result.Granted, result.Index, err
}

type bindAndTake struct {
	Home     transport.NodeID `msgpack:"h"`
	Bindings []tasks.Binding  `msgpack:"b"`
	Takes    []carriedTake    `msgpack:"t,omitempty"`
}

// bindAndTakeCommand leaves its takes to takeCarried.
var bindAndTakeCommand = newCommand(commandSpec{Tag: "bt", Since: 4, Repeatable: true}, func(m *Machine, c *bindAndTake) outcome {
	m.current.origin = c.Home
	return bindCommand.effect(m, &c.Bindings)
})

func (s *Store) bindWithTakes(ctx context.Context, home transport.NodeID, encoded []byte) ([]byte, error) {
	command := bindAndTake{Home: home}
	if err := codec.Unmarshal(encoded, &command.Bindings); err != nil {
		return nil, err
	}
	claimed := s.takes.claim(command.Bindings)
	for _, take := range claimed {
		command.Takes = append(command.Takes, take.carriedTake)
	}
	result, err := bindAndTakeCommand.repeat(ctx, s, command)
	if err != nil {
		result.Taken = make([][]byte, len(claimed))
	}
	for i, take := range claimed {
		take.answer(result.Taken[i])
	}
	return outcome{Granted: result.Granted, Index: result.Index}.encode(), err
}

// takeCarried runs the takes that a command carries, and adds their results to its own. It comes
// at the end of the entry, so that they get what the other homes have bound in it too.
func (m *Machine) takeCarried(c *logged, from consensus.Command, encoded []byte) []byte {
	carrier, carries := c.action.(*boundCommand[bindAndTake])
	if !carries || len(carrier.body.Takes) == 0 {
		return encoded
	}
	result, err := decodeOutcome(encoded, nil)
	if err != nil {
		return encoded
	}
	for _, take := range carrier.body.Takes {
		result.Taken = append(result.Taken, m.run(&logged{take.Head, &boundCommand[tasks.Ask]{takeCommand, take.Ask}}, from))
	}
	return result.encode()
}
