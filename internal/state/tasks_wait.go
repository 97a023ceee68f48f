package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"meshd/api"
	"meshd/internal/state/access"
	"meshd/internal/state/operation"
	"meshd/internal/state/tasks"
)

var waitTasks = serve(
	operation.Spec{
		ID: "wait-tasks", Route: "POST /v1/tasks/wait", Callers: operation.Readers, Waits: true,
		Summary: "Wait until tasks have ended; busy if time runs out",
	},
	func(ctx context.Context, s *Store, in *operation.Write[api.WaitTasksRequest]) (api.WaitTasksReply, error) {
		ended, err := s.waitTasks(ctx, in.Request)
		return api.WaitTasksReply{Tasks: ended}, err
	},
)

// waitTasks returns a page of the tasks once all have ended.
func (s *Store) waitTasks(ctx context.Context, request api.WaitTasksRequest) (ended []api.Task, err error) {
	wait, err := waitOf(request.WaitMillis)
	if err = cmp.Or(err, tasks.CheckIDs(request.IDs), checkCaller(request.Caller)); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	deadline, _ := waiting.Deadline()
	// The ID is not the request's key: a node that wakes from a freeze would end the wait that its caller has retried elsewhere.
	declared := tasks.Await{ID: rand.Text(), Caller: tasks.Caller(request.Caller), Tasks: request.IDs}
	defer func() { // otherwise the wait has ended with its last task, or its time
		if declared.For > 0 && err != nil && !errors.Is(err, api.CodeBusy) {
			_ = s.declareWait(operation.WithPatience(context.WithoutCancel(ctx), time.Second), tasks.Await{ID: declared.ID})
		}
	}()
	for waiting.Err() == nil { // again if a task that had ended was revived
		if request.Caller != (api.Caller{}) {
			declared.For = time.Until(deadline)
			if err := s.declareWait(ctx, declared); err != nil {
				return nil, err
			}
		}
		ended, err = endedTasks.watch(waiting, s, awaitEnded{IDs: request.IDs, Wait: true})
		if errors.Is(err, api.CodeNotFound) {
			break // a deposed leader may not have heard of the task, so only a read can say that
		}
		if err == nil || waiting.Err() == nil && !errors.Is(err, api.CodeBusy) {
			return ended, err
		}
	}
	patient, cancel := operation.Patiently(ctx)
	defer cancel()
	return endedTasks.read(patient, s, awaitEnded{IDs: request.IDs})
}

var awaitCommand = newCommand(commandSpec{Tag: "ta.aw", Repeatable: true}, func(m *Machine, c *tasks.Await) outcome {
	return failure(m.tasks.Await(*c))
}).permitting(func(m *Machine, a access.Actor, c *tasks.Await) error {
	if len(c.Tasks) == 0 {
		return nil
	}
	return cmp.Or(a.Need(api.TokenAgent, "wait on a lease's behalf"), m.mayCall(a, &c.Caller), m.tasks.MaySee(a, c.Tasks...))
})

func (s *Store) declareWait(ctx context.Context, wait tasks.Await) error {
	ctx, cancel := operation.Patiently(ctx)
	defer cancel()
	_, err := awaitCommand.repeat(ctx, s, wait)
	return err
}

type awaitEnded struct {
	IDs  []api.TaskID `msgpack:"i"`
	Wait bool         `msgpack:"w,omitempty"`
}

var endedTasks = jsonQuery(querySpec{Tag: "t.e", Scoped: true}, (*Machine).awaitEnded)

func (m *Machine) awaitEnded(ctx context.Context, q awaitEnded) ([]api.Task, error) {
	m.mu.RLock()
	err := cmp.Or(m.tasks.Known(q.IDs), m.tasks.MaySee(operation.ActorOf(ctx), q.IDs...))
	m.mu.RUnlock()
	if err == nil && q.Wait {
		open := q.IDs
		_, err = await(ctx, func() (bool, <-chan struct{}) {
			m.mu.Lock()
			defer m.mu.Unlock()
			at := m.tasks.FirstOpen(open)
			if at < 0 {
				return true, nil
			}
			open = open[at:]
			return false, m.watch.tasks.on(open[0])
		})
	}
	if err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	// One that has ended may have been revived while the others were awaited.
	if at := m.tasks.FirstOpen(q.IDs); at >= 0 {
		task, _ := m.tasks.Show(q.IDs[at])
		return nil, api.Errorf(api.CodeBusy, "task %s is still %s. %s", task.ID, task.State, task.Why)
	}
	return m.tasks.Page(q.IDs)
}
