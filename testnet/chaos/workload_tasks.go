package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet/taskcheck"
)

func init() {
	workloads["tasks"] = func(s *stage) workload { return &tasksWorkload{history: history[taskOp]{stage: s}} }
}

const (
	errandCapability = "errands"

	taskWorkers = 4
	batchTasks  = 5
	// openBatches bounds each worker's backlog, which must be worked off soon after healing.
	openBatches     = 4
	batchesPerShift = 12
	batchWait       = 300 * time.Millisecond
	// stoppingTime keeps an attempt live after it is told to stop, as real work would be.
	stoppingTime = 50 * time.Millisecond
)

// taskOp has one field set. It has none for a call that failed.
type taskOp struct {
	Added    []taskcheck.Added  `json:",omitempty"`
	Run      *taskcheck.Run     `json:",omitempty"`
	Finishes []taskcheck.Finish `json:",omitempty"`
	Ended    []api.Task         `json:",omitempty"`
}

// errand is a task's payload: what its attempts do.
type errand struct {
	Locks       []string
	Hold        time.Duration
	Checkpoints int
	FailFirst   bool
}

// tasksWorkload has each client add tasks, and work on anyone's.
type tasksWorkload struct {
	history[taskOp]

	books [taskWorkers]taskBook
}

// taskBook is what one client has added.
type taskBook struct {
	batches int
	ids     []api.TaskID
	ended   int // how many of ids have been seen to end
}

func (*tasksWorkload) workers() int { return taskWorkers }

func (t *tasksWorkload) round(ctx context.Context, w *worker) (progress bool) {
	return shift{
		capability: errandCapability,
		attempt:    t.attempt,
		feed:       t.feed,
		record: func(work func(*[]taskcheck.Finish) error) {
			t.record(w, taskOp{}, func(op *taskOp) error { return work(&op.Finishes) })
		},
	}.run(ctx, w)
}

func (t *tasksWorkload) feed(ctx context.Context, w *worker) bool {
	book := &t.books[w.id]
	if w.proving { // those that were seen to end are read again, since a fault may have undone that
		return t.add(ctx, w) && t.await(ctx, w, book.ids, client.Forever) == done
	}
	for range batchesPerShift {
		if open := book.ids[book.ended:]; len(open) < openBatches*batchTasks {
			if !t.add(ctx, w) {
				return false
			}
		} else if ended := t.await(ctx, w, open[:batchTasks], batchWait); ended == done {
			book.ended += batchTasks
		} else if ended != busy {
			return false
		}
	}
	return true
}

func (t *tasksWorkload) await(ctx context.Context, w *worker, ids []api.TaskID, wait time.Duration) outcome {
	return t.record(w, taskOp{}, func(op *taskOp) (err error) {
		op.Ended, err = w.client.WaitTasks(ctx, client.WaitOptions{Wait: wait}, ids...)
		return err
	}).Outcome
}

// add sends a batch, and sends one that has keys twice.
func (t *tasksWorkload) add(ctx context.Context, w *worker) bool {
	book := &t.books[w.id]
	book.batches++
	batch, sendings := drawBatch(w), pick(w.random, 1, 1, 2)
	for i := range batch {
		if sendings > 1 {
			batch[i].Key = fmt.Sprintf("%d-%d-%d", w.id, book.batches, i)
		}
	}
	for sending := range sendings {
		var ids []api.TaskID
		sent := t.record(w, taskOp{}, func(op *taskOp) (err error) {
			ids, err = w.client.AddTasks(ctx, api.AddTasksRequest{Tasks: batch})
			op.Added = acknowledged(batch, ids)
			return err
		})
		if sent.Outcome != done {
			return false
		}
		if sending == 0 {
			book.ids = append(book.ids, ids...)
		}
	}
	return true
}

func drawBatch(w *worker) (batch []api.NewTask) {
	for i := range batchTasks {
		e := errand{Hold: between(w.random, 0, 30*time.Millisecond), Checkpoints: pick(w.random, 0, 0, 1, 2)}
		for _, lock := range w.random.Perm(resourceCount)[:pick(w.random, 0, 0, 0, 1, 1, 2)] {
			e.Locks = append(e.Locks, fmt.Sprint("task-resource-", lock))
		}
		if !w.proving {
			if e.FailFirst = w.random.IntN(8) == 0; w.random.IntN(25) == 0 { // long enough to meet a fault
				e.Hold = between(w.random, 300*time.Millisecond, 2500*time.Millisecond)
			}
		}
		payload, _ := json.Marshal(e) // plain data
		task := api.NewTask{
			Name: fmt.Sprint("step", i), Payload: string(payload), Needs: []string{errandCapability},
			Locks: e.Locks, Retries: new(pick(w.random, 0, 9, 9, 9)),
		}
		// Nothing comes after a task that may rightly die.
		if before := w.random.IntN(batchTasks); before < i && *batch[before].Retries > 0 {
			task.After = []string{batch[before].Name}
		}
		batch = append(batch, task)
	}
	return batch
}

func acknowledged(batch []api.NewTask, ids []api.TaskID) (all []taskcheck.Added) {
	for i, id := range ids {
		added := taskcheck.Added{ID: id, Key: batch[i].Key, Once: *batch[i].Retries == 0}
		for _, name := range batch[i].After {
			added.After = append(added.After, ids[slices.IndexFunc(batch, func(t api.NewTask) bool { return t.Name == name })])
		}
		all = append(all, added)
	}
	return all
}

func (t *tasksWorkload) attempt(w *worker, a *client.Attempt) (result []byte, err error) {
	scope := t.stage.scope
	t.record(w, taskOp{}, func(op *taskOp) error {
		op.Run = &taskcheck.Run{Task: a.ID, Number: a.Number, Fence: a.Fence, Resumed: string(a.Checkpoint), Start: taskcheck.Moment(scope.now())}
		err = runErrand(w.client, a, op.Run)
		// Past its deadline an attempt counts as frozen, which only the fence guards against.
		op.Run.End = taskcheck.Moment(min(scope.now(), a.Deadline().Sub(scope.began)))
		result = []byte(op.Run.Result)
		return nil
	})
	return result, err
}

func runErrand(c *client.Client, a *client.Attempt, run *taskcheck.Run) error {
	var e errand
	if err := json.Unmarshal(a.Payload, &e); err != nil {
		return client.Fail(api.OutcomeFatal, err)
	}
	run.Locks = e.Locks
	for i := 0; i < e.Checkpoints && run.Unsure == ""; i++ { // one that is unsure could land after the next
		run.Unsure = fmt.Sprintf("checkpoint %d of fence %d", i, a.Fence)
		if c.Checkpoint(a.Context(), a.ID, a.Caller(), []byte(run.Unsure)) == nil {
			run.Saved, run.Unsure = run.Unsure, ""
		}
	}
	if a.Number > 1 {
		e.Hold /= 10
	}
	linger(a.Context(), e.Hold)
	if a.Context().Err() != nil {
		linger(context.Background(), stoppingTime)
		if a.Fence%2 == 0 { // the others give a result all the same, which may be too late
			return a.Context().Err()
		}
	}
	if e.FailFirst && a.Number == 1 {
		return errors.New("the first attempt fails")
	}
	run.Result = fmt.Sprint("result of fence ", a.Fence)
	return nil
}

func (t *tasksWorkload) check() (err error) {
	var seen taskcheck.History
	for _, e := range t.events {
		if err == nil && !e.Outcome.expected() {
			err = fmt.Errorf("a call of client %d was refused: %s", e.Worker, e.Error)
		}
		seen.Added = append(seen.Added, e.Op.Added...)
		seen.Finishes = append(seen.Finishes, e.Op.Finishes...)
		seen.Ended = append(seen.Ended, e.Op.Ended...)
		if e.Op.Run != nil {
			seen.Runs = append(seen.Runs, *e.Op.Run)
		}
	}
	return errors.Join(err, seen.Check())
}
