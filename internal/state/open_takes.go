package state

import (
	"context"
	"sync"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/state/operation"
	"meshd/internal/state/tasks"
)

// carriedTake is a worker's take as it travels with a binding, signed as it would be alone.
type carriedTake struct {
	Head envelope  `msgpack:"h"`
	Ask  tasks.Ask `msgpack:"a"`
}

// openTake is a worker's call that waits at this node.
type openTake struct {
	carriedTake

	watching     context.Context
	stopWatching context.CancelFunc
	claimed      bool
	result       chan []byte // gets one value if it is claimed: nil if the outcome is unknown
}

func (t *openTake) answer(result []byte) {
	t.result <- result
	t.stopWatching()
}

// openTakes lets the leader put a take into the entry that binds tasks to its worker. It has
// none that waits at another node, which may have died with the worker without a word.
type openTakes struct {
	mu       sync.Mutex
	byWorker map[api.LeaseID]*openTake
}

func (o *openTakes) add(take *openTake) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byWorker == nil {
		o.byWorker = map[api.LeaseID]*openTake{}
	}
	o.byWorker[take.Ask.Lease] = take
}

func (o *openTakes) remove(take *openTake) (claimed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byWorker[take.Ask.Lease] == take {
		delete(o.byWorker, take.Ask.Lease)
	}
	return take.claimed
}

// claim returns the takes of the workers in some bindings. Each must be answered.
func (o *openTakes) claim(bindings []tasks.Binding) (claimed []*openTake) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, binding := range bindings {
		for _, start := range binding {
			if take := o.byWorker[start.Worker]; take != nil && !take.claimed && take.watching.Err() == nil {
				take.claimed, claimed = true, append(claimed, take)
			}
		}
	}
	return claimed
}

// awaitWork waits until an ask is worth an entry, or a binding has carried it into one and has its result.
func (s *Store) awaitWork(ctx, waiting context.Context, ask tasks.Ask) (worthwhile bool, result []byte, err error) {
	take := &openTake{carriedTake: carriedTake{envelope{Trace: traceOf(ctx)}, ask}, result: make(chan []byte, 1)}
	if err := take.Head.sign(ctx, &takeCommand.commandSpec); err != nil {
		return false, nil, err
	}
	take.watching, take.stopWatching = context.WithCancel(waiting)
	defer take.stopWatching()
	// No later call would fetch the attempt of an ask for one, if its outcome stayed unknown.
	if ask.One == nil && len(ask.Holding) <= limits.WorkerSlots {
		s.takes.add(take)
	}
	worthwhile, err = workQuery.watch(take.watching, s, awaitWork{Ask: ask})
	if !s.takes.remove(take) {
		return worthwhile, nil, err
	}
	ctx, cancel := operation.Patiently(ctx)
	defer cancel()
	select {
	case result = <-take.result:
	case <-ctx.Done():
	}
	return true, result, nil
}
