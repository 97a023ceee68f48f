package state

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/node/pipeline"
	"meshd/internal/state/access"
	"meshd/internal/state/operation"
	"meshd/internal/state/tasks"
)

type nextOutput struct {
	Status int
	Body   *api.Assignment
}

var nextTask = operation.AddHTTP(&Operations,
	operation.Spec{
		ID: "next-task", Route: "POST /v1/tasks/next", Callers: operation.Agents | operation.NoAttempts, Waits: true, Summary: "Wait for one attempt; the same key gives the same one",
		Responses: func(huma.Registry) map[string]*huma.Response {
			return map[string]*huma.Response{"204": {Description: "The wait ran out"}}
		},
	},
	func(ctx context.Context, s *Store, in *operation.Write[api.NextRequest]) (*nextOutput, error) {
		reply, err := s.take(ctx, tasks.Ask{Lease: in.Request.Lease, One: new(RequestIDFor(in.Key))}, in.Request.WaitMillis)
		if len(reply.Start) == 0 {
			return &nextOutput{Status: http.StatusNoContent}, err
		}
		return &nextOutput{http.StatusOK, &reply.Start[0]}, nil
	},
)

var _ = serve(
	operation.Spec{
		ID: "take-tasks", Route: "POST /v1/tasks/take", Callers: operation.Agents | operation.NoAttempts, Frame: pipeline.Take, Waits: true,
		Summary: "Wait for all attempts to start or to stop",
	},
	func(ctx context.Context, s *Store, in *operation.Write[api.TakeRequest]) (api.TakeReply, error) {
		request := in.Request
		if len(request.Holding) > limits.OpenTasks {
			return api.TakeReply{}, api.Errorf(api.CodeInvalid, "holding lists more than the limit of %d open tasks", limits.OpenTasks)
		}
		reply, err := s.take(ctx, tasks.Ask{Lease: request.Lease, Holding: slices.Sorted(slices.Values(request.Holding))}, request.WaitMillis)
		return api.TakeReply{Start: append([]api.Assignment{}, reply.Start...), Stop: append([]api.Stop{}, reply.Stop...)}, err
	},
)

// take writes to the log only once there is something to take.
func (s *Store) take(ctx context.Context, ask tasks.Ask, waitMillis int64) (reply api.TakeReply, err error) {
	wait, err := waitOf(waitMillis)
	if err = cmp.Or(err, checkLease(ask.Lease)); err != nil {
		return reply, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for err == nil && len(reply.Start)+len(reply.Stop) == 0 {
		var worthwhile bool
		var carried []byte
		if waiting.Err() == nil {
			worthwhile, carried, err = s.awaitWork(ctx, waiting, ask)
		}
		if !worthwhile && waiting.Err() != nil {
			worthwhile, err = s.lastLook(ctx, ask)
		}
		if !worthwhile {
			break
		}
		reply, err = s.takeNow(ctx, ask, carried)
	}
	return reply, err
}

// lastLook lets a binding that is under way finish, so that a worker which does not
// wait still gets a task that was added before it asked.
func (s *Store) lastLook(ctx context.Context, ask tasks.Ask) (bool, error) {
	ctx, cancel := operation.Patiently(ctx)
	defer cancel()
	return workQuery.read(ctx, s, awaitWork{Ask: ask, Hurried: true})
}

// takeNow needs no entry if a binding has carried the ask.
func (s *Store) takeNow(ctx context.Context, ask tasks.Ask, carried []byte) (_ api.TakeReply, err error) {
	ctx, cancel := operation.Patiently(ctx)
	defer cancel()
	var result outcome
	switch {
	case carried != nil:
		result, err = decodeOutcome(carried, nil)
	case ctx.Err() != nil: // the log may take a command whose caller has gone, and the task would lose an attempt
		err = api.Errorf(api.CodeUnavailable, "the call ended before it took anything; ask again")
	default:
		result, err = takeCommand.repeat(ctx, s, ask)
	}
	if err != nil {
		return api.TakeReply{}, err
	}
	reply, err := decodeReply[api.TakeReply](result)
	if caller := operation.CallerOf(ctx); caller != nil && caller.Token != nil {
		for i := range reply.Start {
			reply.Start[i].Token = caller.Bearer.ForAttempt(reply.Start[i].Lease).Reveal()
		}
	}
	return reply, err
}

// takeCommand comes last, to get what its own entry binds. It remembers that an ask for one
// attempt got it, or a delayed twin could take another behind its worker's back.
var takeCommand = newCommand(commandSpec{Tag: "ta.t", Repeatable: true, Last: true}, func(m *Machine, ask *tasks.Ask) outcome {
	if ask.One == nil {
		return replyOf(m.tasks.Take(*ask, string(m.current.origin)))
	}
	_, served := m.memory.recall(*ask.One, anyRequest)
	if served && !m.tasks.Repeats(*ask) {
		return failure(api.Errorf(api.CodeInvalid, "this Idempotency-Key has been used, and any attempt that it got is over; give each request its own"))
	}
	reply, err := m.tasks.Take(*ask, string(m.current.origin))
	if len(reply.Start) > 0 && !served {
		m.memory.remember(*ask.One, anyRequest, m.now.Elapsed, keyReused)
	}
	return replyOf(reply, err)
}).permitting(func(m *Machine, a access.Actor, ask *tasks.Ask) error { return m.mayUse(a, ask.Lease) })

// awaitWork is answered with whether the ask is worth an entry in the log.
type awaitWork struct {
	Ask tasks.Ask `msgpack:"a"`
	// Hurried waits only for a binding that is under way.
	Hurried bool `msgpack:"h,omitempty"`
}

// bindingGrace outlasts a silent home and a solve.
const bindingGrace = 2 * limits.HomeSilence

var workQuery = jsonQuery(querySpec{Tag: "t.k", Scoped: true}, func(m *Machine, ctx context.Context, q awaitWork) (bool, error) {
	waiting := ctx
	if q.Hurried {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, bindingGrace)
		defer cancel()
	}
	worthwhile, err := await(waiting, func() (bool, <-chan struct{}) { return m.watchWork(q) })
	if err != nil {
		return false, ctx.Err()
	}
	return worthwhile, nil
})

func (m *Machine) watchWork(q awaitWork) (bool, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.tasks.WorthAsking(q.Ask):
		return true, nil
	case !q.Hurried:
		return false, m.watch.workers.on(q.Ask.Lease)
	case m.tasks.Imminent(q.Ask.Lease):
		return false, m.watch.subjects.on(anyEntry)
	}
	return false, nil
}
