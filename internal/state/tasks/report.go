package tasks

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
)

// Checkpoint is what a task's next attempt starts from.
type Checkpoint struct {
	Task   api.TaskID `msgpack:"t"`
	Caller Caller     `msgpack:"c"`
	Data   []byte     `msgpack:"d,omitempty"`
}

// CheckCheckpoint checks a request.
func CheckCheckpoint(id api.TaskID, request api.CheckpointRequest) (Checkpoint, error) {
	data, err := request.Encoding.Decode(request.Data)
	if slices.Contains(data, 0) {
		err = invalid("a checkpoint travels in the environment, so it cannot hold a NUL byte; encode it as text")
	}
	return Checkpoint{id, Caller(request.Caller), data}, cmp.Or(err, CheckLength("checkpoint", data, limits.CheckpointBytes))
}

// Checkpoint replaces a task's checkpoint.
func (t *Table) Checkpoint(c Checkpoint) error {
	task, err := t.leases.ownTask(c.Task, c.Caller)
	if err == nil {
		t.attempts.noteLife(t.tasks.change(task, func(next *Task) { next.Checkpoint = c.Data }))
		t.host.Announce("task.checkpoint", task.attemptEvent(""))
	}
	return err
}

// Finish is a worker's word that an attempt has stopped.
type Finish struct {
	Task    api.TaskID  `msgpack:"t"`
	Fence   api.Fence   `msgpack:"f"`
	Outcome api.Outcome `msgpack:"o"`
	Result  []byte      `msgpack:"r,omitempty"`
	Error   string      `msgpack:"e,omitempty"`
	Stderr  string      `msgpack:"s,omitempty"`
	Unsure  bool        `msgpack:"u,omitempty"`

	RetryAfter time.Duration `msgpack:"a,omitempty" since:"4"`
	Log        []byte        `msgpack:"l,omitempty" since:"4"`
}

// CheckFinish checks a request. Only the words about a failure are ever cut short.
func CheckFinish(id api.TaskID, request api.FinishRequest) (f Finish, err error) {
	f = Finish{Task: id, Fence: request.Fence, Outcome: request.Outcome, Unsure: request.Unsure}
	if !slices.Contains([]api.Outcome{api.OutcomeDone, api.OutcomeRetry, api.OutcomeFatal, api.OutcomeLater, api.OutcomeEscalate}, f.Outcome) {
		return f, invalid("unknown outcome %.40q; give done, retry, fatal, later or escalate", f.Outcome)
	}
	f.Error = strings.ToValidUTF8(request.Error[:min(len(request.Error), limits.ReasonBytes)], "")
	f.Stderr = strings.ToValidUTF8(request.Stderr[max(0, len(request.Stderr)-limits.StderrBytes):], "")
	if request.RetryAfterMillis < 0 || request.RetryAfterMillis > 0 && f.Outcome != api.OutcomeLater {
		return f, invalid("a retry time must be above 0, and goes with the outcome later")
	}
	f.RetryAfter = time.Duration(min(request.RetryAfterMillis, limits.RetryTime.Milliseconds())) * time.Millisecond
	var logErr error
	if request.Log != "" {
		f.Log, logErr = request.LogEncoding.Decode(request.Log)
	}
	f.Result, err = request.Encoding.Decode(request.Result)
	return f, cmp.Or(err, logErr, CheckLength("log that comes with a finish", f.Log, limits.StderrBytes), CheckLength("result", f.Result, limits.ValueBytes))
}

// Finish ends an attempt. One that was told to stop ends too, but its result is refused.
func (t *Table) Finish(f Finish) error {
	task, err := t.tasks.find(f.Task)
	if err != nil {
		return err
	}
	run := task.Run
	if run == nil || run.Fence != f.Fence || !run.Taken {
		return api.Errorf(api.CodeLost, "task %s has no live attempt with fence %d, so the result is refused; the task is %s", task.ID, f.Fence, task.State)
	}
	t.attempts.conclude(task, f)
	if run.Stop != "" {
		return api.Errorf(api.CodeLost, "the result of task %s is refused: the attempt was stopped, as %s", task.ID, run.StopWhy)
	}
	return nil
}

// Escalation is a worker's word that a task is out of its scope.
type Escalation struct {
	Task   api.TaskID `msgpack:"t"`
	Caller Caller     `msgpack:"c"`
	Reason string     `msgpack:"r"`
}

// CheckEscalation checks a request.
func CheckEscalation(id api.TaskID, request api.EscalateRequest) (Escalation, error) {
	return Escalation{id, Caller(request.Caller), cmp.Or(request.Reason, "no reason given")}, CheckLength("reason", request.Reason, limits.ReasonBytes)
}

// Escalate has a task go to a person when its attempt ends, unless it is cancelled.
func (t *Table) Escalate(e Escalation) error {
	task, err := t.leases.ownTask(e.Task, e.Caller)
	if err == nil {
		t.tasks.change(task, func(next *Task) {
			next.Run = new(*next.Run)
			next.Run.OutOfScope = e.Reason
		})
	}
	return err
}

// Spend is a charge from inside an attempt.
type Spend struct {
	Task   api.TaskID `msgpack:"t"`
	Caller Caller     `msgpack:"c"`
	Amount api.Amount `msgpack:"a,omitempty"`
	Labels []Label    `msgpack:"l,omitempty"`
}

// CheckSpend checks a request, and puts its labels in order.
func CheckSpend(id api.TaskID, request api.SpendRequest) (Spend, error) {
	labels, err := cleanLabels(request.Labels)
	return Spend{Task: id, Caller: Caller(request.Caller), Amount: request.Amount, Labels: labels}, err
}

func cleanLabels(given map[string]string) (labels []Label, err error) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if err := cmp.Or(checkWord("label", key), CheckLength("label's value", given[key], limits.LabelBytes)); err != nil {
			return nil, err
		}
		labels = append(labels, Label{key, given[key]})
	}
	return labels, checkLabelCount(labels)
}

func checkLabelCount(labels []Label) error {
	if len(labels) > limits.SpendLabels {
		return invalid("%d labels are over the limit of %d for one attempt", len(labels), limits.SpendLabels)
	}
	return nil
}

// Spend charges a task. Past its budget it returns an error too, since the money is gone either way.
func (t *Table) Spend(spend Spend) (api.SpendReply, error) {
	task, err := t.leases.ownTask(spend.Task, spend.Caller)
	if err != nil {
		return api.SpendReply{}, err
	}
	return t.attempts.spend(task, spend)
}
