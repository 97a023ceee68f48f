package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet/taskcheck"
)

func init() {
	workloads["flows"] = func(s *stage) workload { return &flowsWorkload{history: history[flowOp]{stage: s}} }
}

const (
	flowWorkers = 3
	// openFlows bounds each client's backlog, which must be worked off soon after healing.
	openFlows     = 2
	flowsPerShift = 6
	flowLocks     = 2
)

// flowFile hands each task a flowJob.
const flowFile = `
steps:
  first:
    needs: [flows]
    retries: 9
    input: '{plan: .input, job: "first"}'
    undo: {needs: [flows], retries: 9, input: '{plan: .input, job: "undo first", given: [.result]}'}
  fan:
    needs: [flows]
    retries: 9
    after: [first]
    each: '[range(.input.items)]'
    input: '{plan: .input, job: "fan \(.item)", given: [.steps.first]}'
    undo: {needs: [flows], retries: 9, input: '{plan: .input, job: "undo fan \(.item)", given: [.result]}'}
  draft:
    needs: [flows]
    retries: 9
    after: [fan]
    input: '{plan: .input, job: "draft", given: .steps.fan}'
    lock: ['flow-resource-\(.input.lock)']
    check: {needs: [flows], retries: 9, repairs: 1}
    undo: {needs: [flows], retries: 9, input: '{plan: .input, job: "undo draft", given: [.result]}'}
  last:
    needs: [flows]
    retries: 9
    after: [draft]
    input: '{plan: .input, job: "last", given: [.steps.draft]}'
`

// flowPlan is a flow's input.
type flowPlan struct {
	Name  string `json:"name"`
	Items int    `json:"items"`
	Lock  int    `json:"lock"`
	// Doomed has the last step fail for good.
	Doomed bool `json:"doomed"`
	// Slow names a job that lasts long enough to meet a fault.
	Slow string `json:"slow,omitempty"`
}

// flowJob is one task of a flow, and the results of others that it was given.
type flowJob struct {
	Plan  flowPlan `json:"plan"`
	Name  string   `json:"job"`
	Given []string `json:"given,omitempty"`
}

// flowRun is an attempt at a job.
type flowRun struct {
	taskcheck.Run

	Job flowJob
}

// flowOp is a start, an attempt, a shift or an end.
type flowOp struct {
	Plan     *flowPlan          `json:",omitempty"`
	Started  api.TaskID         `json:",omitempty"`
	Run      *flowRun           `json:",omitempty"`
	Finishes []taskcheck.Finish `json:",omitempty"`
	Ended    *api.Flow          `json:",omitempty"`
	Tasks    []api.Task         `json:",omitempty"` // of the flow that ended
}

// flowsWorkload has each client start flows, and work on anyone's steps.
type flowsWorkload struct {
	history[flowOp]

	books [flowWorkers]flowBook
}

// flowBook is what one client has started.
type flowBook struct {
	sent  int
	flows []startedFlow
	ended int // how many of flows have been seen to end
}

type startedFlow struct {
	id   api.TaskID
	name string
}

func (*flowsWorkload) workers() int { return flowWorkers }

func (f *flowsWorkload) round(ctx context.Context, w *worker) (progress bool) {
	return shift{
		capability: "flows",
		attempt:    f.attempt,
		feed:       f.feed,
		record: func(work func(*[]taskcheck.Finish) error) {
			f.record(w, flowOp{}, func(op *flowOp) error { return work(&op.Finishes) })
		},
	}.run(ctx, w)
}

func (f *flowsWorkload) feed(ctx context.Context, w *worker) bool {
	book := &f.books[w.id]
	if w.proving { // those that were seen to end are read again, since a fault may have undone that
		return f.start(ctx, w) && !slices.ContainsFunc(book.flows, func(flow startedFlow) bool {
			return f.await(ctx, w, flow, client.Forever) != done
		})
	}
	for range flowsPerShift {
		if open := book.flows[book.ended:]; len(open) < openFlows {
			if !f.start(ctx, w) {
				return false
			}
		} else if ended := f.await(ctx, w, open[0], batchWait); ended == done {
			book.ended++
		} else if ended != busy {
			return false
		}
	}
	return true
}

func (f *flowsWorkload) start(ctx context.Context, w *worker) bool {
	book := &f.books[w.id]
	book.sent++
	plan := flowPlan{
		Name: fmt.Sprintf("%d-%d", w.id, book.sent), Items: pick(w.random, 2, 3, 4),
		Lock: w.random.IntN(flowLocks), Doomed: (w.id+book.sent)%2 == 0,
	}
	if !w.proving && w.random.IntN(3) == 0 {
		plan.Slow = pick(w.random, pick(w.random, plan.phases()...)...).name
	}
	input, _ := json.Marshal(plan) // plain data
	sent := f.record(w, flowOp{Plan: &plan}, func(op *flowOp) (err error) {
		op.Started, err = w.client.StartFlow(ctx, api.FlowRequest{File: flowFile, Name: plan.Name, Input: string(input)})
		return err
	})
	if sent.Outcome == done {
		book.flows = append(book.flows, startedFlow{sent.Op.Started, plan.Name})
	}
	return sent.Outcome == done
}

func (f *flowsWorkload) await(ctx context.Context, w *worker, flow startedFlow, wait time.Duration) outcome {
	return f.record(w, flowOp{}, func(op *flowOp) error {
		options := client.WaitOptions{Wait: wait}
		if _, err := w.client.WaitTasks(ctx, options, flow.id); err != nil {
			return err
		}
		ended, err := w.client.Flow(ctx, flow.id)
		if ids := f.tasksOf(flow.name); err == nil && len(ids) > 0 {
			op.Tasks, err = w.client.WaitTasks(ctx, options, ids...)
		}
		if err == nil {
			op.Ended = &ended
		}
		return err
	}).Outcome
}

// tasksOf goes by what workers were given, so it finds tasks that the flow does not list.
func (f *flowsWorkload) tasksOf(name string) (ids []api.TaskID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.events {
		if run := e.Op.Run; run != nil && run.Job.Plan.Name == name && !slices.Contains(ids, run.Task) {
			ids = append(ids, run.Task)
		}
	}
	return ids
}

func (f *flowsWorkload) attempt(w *worker, a *client.Attempt) (result []byte, err error) {
	job, err := jobIn(a.Payload)
	if err != nil {
		return nil, client.Fail(api.OutcomeFatal, err)
	}
	scope := f.stage.scope
	f.record(w, flowOp{}, func(op *flowOp) error {
		op.Run = &flowRun{Job: job, Run: taskcheck.Run{Task: a.ID, Number: a.Number, Fence: a.Fence, Start: taskcheck.Moment(scope.now())}}
		op.Run.Result, err = job.do(a)
		op.Run.End = taskcheck.Moment(min(scope.now(), a.Deadline().Sub(scope.began)))
		result = []byte(op.Run.Result)
		return nil
	})
	return result, err
}

// jobIn also names the checks and the repair, whose payloads the mesh makes.
func jobIn(payload []byte) (flowJob, error) {
	var brief struct {
		flowJob

		Input  *flowJob `json:"input"`
		Result string   `json:"result"`
		Issues []string `json:"issues"`
	}
	if err := json.Unmarshal(payload, &brief); err != nil || brief.Input == nil {
		return brief.flowJob, err
	}
	job := flowJob{Plan: brief.Input.Plan, Name: "repair", Given: []string{brief.Result}}
	if brief.Issues == nil {
		author, _, _ := strings.Cut(brief.Result, " ")
		job.Name = "check " + author
	}
	return job, nil
}

func (j flowJob) do(a *client.Attempt) (string, error) {
	hold := time.Duration(a.Fence%20) * time.Millisecond // so that items finish out of order
	if j.Name == j.Plan.Slow && a.Number == 1 {
		hold = 1200 * time.Millisecond
	}
	if linger(a.Context(), hold); a.Context().Err() != nil {
		linger(context.Background(), stoppingTime)
		if a.Fence%2 == 0 { // the others give a result all the same, which may be too late
			return "", a.Context().Err()
		}
	}
	switch {
	case j.Name == "last" && j.Plan.Doomed:
		return "", client.Fail(api.OutcomeFatal, errors.New("it is doomed"))
	case strings.HasPrefix(j.Name, "check "):
		return fmt.Sprintf(`{"ok": %t, "issues": ["seen by fence %d"]}`, j.Name != "check draft", a.Fence), nil
	}
	return fmt.Sprintf("%s by fence %d", j.Name, a.Fence), nil
}
