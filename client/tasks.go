package client

import (
	"context"
	"errors"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"meshd/api"
	"meshd/internal/node/pipeline"
)

// taskWaitChunk is how long one node may keep a waiter. A frozen node is given up
// attemptTime after that.
const taskWaitChunk = 10 * time.Second

func pathOfTask(id api.TaskID) string { return pathOf("/v1/tasks", id) }

func pathOfDeadLetter(id api.TaskID) string { return pathOf("/v1/dlq", id) }

// AddTasks adds all the tasks or none, and returns their IDs in order. A payload
// that may not be text goes through api.EncodeBytes.
func (c *Client) AddTasks(ctx context.Context, request api.AddTasksRequest) ([]api.TaskID, error) {
	reply, err := c.AddOrFindTasks(ctx, request)
	return reply.IDs, err
}

// AddOrFindTasks is AddTasks that also tells which keys were taken, and by what.
func (c *Client) AddOrFindTasks(ctx context.Context, request api.AddTasksRequest) (api.AddTasksReply, error) {
	for _, task := range request.Tasks {
		if err := checkTask(task); err != nil {
			return api.AddTasksReply{}, err
		}
	}
	r := post("/v1/tasks", request)
	if len(request.Tasks) == 1 { // a batch is seldom small enough, and would be encoded twice
		r = r.pipedAs(pipeline.AddTasks, "")
	}
	return call[api.AddTasksReply](ctx, c, r)
}

func checkTask(task api.NewTask) error {
	return checkText(slices.Concat([]string{task.Name, task.Payload, task.Key, task.Gang}, task.Needs, task.Locks, task.Fallback, task.Calls, slices.Collect(maps.Keys(task.Uses)))...)
}

// AddTask adds one task that has no parent.
func (c *Client) AddTask(ctx context.Context, task api.NewTask) (api.TaskID, error) {
	ids, err := c.AddTasks(ctx, api.AddTasksRequest{Tasks: []api.NewTask{task}})
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// Task reads a task, or fails with api.CodeNotFound.
func (c *Client) Task(ctx context.Context, id api.TaskID) (api.Task, error) {
	return call[api.Task](ctx, c, get(pathOfTask(id)))
}

// TaskOptions choose tasks. The zero value takes all that are kept.
type TaskOptions struct {
	State api.TaskState
	// After starts with the tasks that were added after this one.
	After api.TaskID
	// Brief leaves out payloads, results, files, checkpoints and stderr.
	Brief bool
	// Name is a pattern in which * stands for any text.
	Name string
	// Needs is a capability.
	Needs string
	// Flow keeps to the tasks under one.
	Flow api.TaskID
	// Older and Newer keep to those that were added at least, or less than, so long ago.
	Older, Newer time.Duration
}

func (o TaskOptions) filters() url.Values {
	filters := url.Values{
		"name": {o.Name}, "needs": {o.Needs}, "flow": {string(o.Flow)},
		"older_ms": {strconv.FormatInt(wholeMillis(o.Older), 10)}, "newer_ms": {strconv.FormatInt(wholeMillis(o.Newer), 10)},
	}
	maps.DeleteFunc(filters, func(key string, values []string) bool {
		return values[0] == "" || values[0] == "0" && strings.HasSuffix(key, "_ms")
	})
	return filters
}

// Tasks yields tasks, oldest first, and fetches them a page ahead. An error ends it.
func (c *Client) Tasks(ctx context.Context, options TaskOptions) iter.Seq2[api.Task, error] {
	return c.taskPages(ctx, "/v1/tasks", options)
}

// DeadLetters yields the tasks in the dead-letter queue, as Tasks does.
func (c *Client) DeadLetters(ctx context.Context) iter.Seq2[api.Task, error] {
	return c.taskPages(ctx, "/v1/dlq", TaskOptions{})
}

// WaitOptions are the terms of a wait for tasks.
type WaitOptions struct {
	// Wait is how long to wait, which may be Forever; zero does not wait.
	Wait time.Duration
	// Caller, if set, puts the wait into the wait-for graph, and frees an attempt's
	// slot meanwhile.
	Caller api.Caller
}

// WaitTasks returns the tasks, in the order asked, once all have ended in any way.
// It rides out outages while time is left. It fails with api.CodeBusy, saying what
// is pending, if the wait runs out, and with api.CodeDeadlock if it could never end.
func (c *Client) WaitTasks(ctx context.Context, options WaitOptions, ids ...api.TaskID) ([]api.Task, error) {
	deadline := time.Now().Add(min(options.Wait, Forever))
	tasks := make([]api.Task, 0, len(ids))
	for backoff := retryBackoff(); len(tasks) < len(ids); {
		asked := time.Now()
		r := waiting("/v1/tasks/wait", min(time.Until(deadline), taskWaitChunk), func(waitMillis int64) []byte {
			return encode(api.WaitTasksRequest{IDs: ids[len(tasks):], WaitMillis: waitMillis, Caller: options.Caller})
		})
		reply, err := call[api.WaitTasksReply](ctx, c, r)
		if err != nil && (ctx.Err() != nil || time.Until(deadline) <= 0 || !errors.Is(err, api.CodeBusy) && !c.ridesOut(err)) {
			return nil, err
		}
		if err != nil && time.Since(asked) < taskWaitChunk { // refused, as at the limit of waits
			_ = backoff.Wait(ctx, nil) // the next call checks ctx
		}
		tasks = append(tasks, reply.Tasks...)
	}
	return tasks, nil
}

// CancelTask cancels a task and its subtasks. A running attempt is told to stop.
func (c *Client) CancelTask(ctx context.Context, id api.TaskID) error {
	return c.send(ctx, write(http.MethodPost, pathOfTask(id)+"/cancel", nil))
}

// Checkpoint saves what the task's next attempt starts from. It fails with
// api.CodeLost unless the caller is the task's running attempt.
func (c *Client) Checkpoint(ctx context.Context, id api.TaskID, caller api.Caller, data []byte) error {
	body := api.CheckpointRequest{Caller: caller}
	body.Data, body.Encoding = api.EncodeBytes(data)
	return c.send(ctx, post(pathOfTask(id)+"/checkpoint", body))
}

// Spend charges a running task. Past its budget the spend is still recorded, and the error is api.CodeDenied.
func (c *Client) Spend(ctx context.Context, id api.TaskID, request api.SpendRequest) (api.SpendReply, error) {
	return call[api.SpendReply](ctx, c, post(pathOfTask(id)+"/spend", request))
}

// Replay runs finished tasks again on a variant, and returns the new tasks' IDs in order.
func (c *Client) Replay(ctx context.Context, variant string, ids ...api.TaskID) ([]api.TaskID, error) {
	reply, err := call[api.AddTasksReply](ctx, c, post("/v1/tasks/replay", api.ReplayRequest{IDs: ids, Variant: variant}))
	return reply.IDs, err
}

// Revive takes a task out of the dead-letter queue, to be run again.
func (c *Client) Revive(ctx context.Context, id api.TaskID) error {
	return c.send(ctx, write(http.MethodPost, pathOfDeadLetter(id)+"/retry", nil))
}

// Drop takes a task out of the dead-letter queue for good.
func (c *Client) Drop(ctx context.Context, id api.TaskID) error {
	return c.send(ctx, write(http.MethodDelete, pathOfDeadLetter(id), nil))
}

// Workers lists the workers.
func (c *Client) Workers(ctx context.Context) ([]api.Worker, error) {
	return call[[]api.Worker](ctx, c, get("/v1/workers"))
}

// Variants compares the variants of each capability.
func (c *Client) Variants(ctx context.Context) ([]api.VariantFigures, error) {
	return call[[]api.VariantFigures](ctx, c, get("/v1/variants"))
}
