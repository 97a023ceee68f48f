package api

import "time"

// TaskKind is empty for a task that a worker does.
type TaskKind string

// The kinds of task that no worker does.
const (
	KindFlow     TaskKind = "flow"     // its children are its steps
	KindStep     TaskKind = "step"     // its children are a step's approval, work, checks, repairs and review
	KindQuestion TaskKind = "question" // a person does it
)

// FlowState is where a flow stands.
type FlowState string

// The states of a flow. All but the first two are ends.
const (
	FlowRunning   FlowState = "running"
	FlowUndoing   FlowState = "undoing"
	FlowDone      FlowState = "done"
	FlowPartial   FlowState = "partial" // only optional steps failed
	FlowUndone    FlowState = "undone"  // it failed, and was compensated
	FlowFailed    FlowState = "failed"
	FlowCancelled FlowState = "cancelled"
)

// Ended reports whether nothing more will happen to the flow by itself.
func (s FlowState) Ended() bool { return s != FlowRunning && s != FlowUndoing }

// StepState is where a step stands. The names are a task's, and two more.
type StepState string

// The states of a step.
const (
	StepBlocked   StepState = "blocked" // it has not started
	StepReady     StepState = "ready"
	StepRunning   StepState = "running"
	StepAsking    StepState = "asking" // it waits for a person
	StepDone      StepState = "done"
	StepSkipped   StepState = "skipped"
	StepDead      StepState = "dead"
	StepCancelled StepState = "cancelled"
	StepUndone    StepState = "undone"
)

// FlowRequest starts a flow. If its caller is an attempt, the flow is that task's child.
type FlowRequest struct {
	File   string            `json:"file" doc:"The text of a flow file, in YAML or JSON"`
	Name   string            `json:"name,omitempty" doc:"What errors and lists call the file"`
	Input  string            `json:"input,omitempty" doc:"JSON, or any other text"`
	Key    string            `json:"key,omitempty" doc:"While a flow with this key is kept, starting gives its ID and no second flow"`
	Paths  map[string]string `json:"paths,omitempty" doc:"The mesh's names for the file's lock names that start with ./; the entry for ./ itself, such as files/PROJECT/**, is for computed ones. If PROJECT has a slash, give its top folder as :/, which they may not leave"`
	Flows  map[string]string `json:"flows,omitempty" doc:"The text of each flow that a step names, by its path from the first file's folder"`
	Attach map[string][]File `json:"attach,omitempty" doc:"The uploads that each path under attach stands for, by its path from the first file's folder"`
	Caller
}

// Flow is a flow and its steps.
type Flow struct {
	ID      TaskID          `json:"id"`
	Name    string          `json:"name"`
	State   FlowState       `json:"state" enum:"running,undoing,done,partial,undone,failed,cancelled"`
	Why     string          `json:"why,omitempty" doc:"Why it is not done, once it has ended"`
	Missing []string        `json:"missing" doc:"The optional steps that failed"`
	Steps   map[string]Step `json:"steps"`
	Order   []string        `json:"order" doc:"The steps' names, each after those that it waits for"`
	Trace   TraceID         `json:"trace"`
	Budget  *Amount         `json:"budget,omitempty"`
	Spent   Amount          `json:"spent"`
	Added   time.Time       `json:"added"`
	Ended   time.Time       `json:"ended,omitzero"`

	Degraded bool `json:"degraded,omitempty" doc:"Whether any of its steps is"`
}

// BudgetRequest raises a flow's budget.
type BudgetRequest struct {
	Budget Amount `json:"budget" doc:"The new total, of which what has been spent is a part"`
}

// Step is one step of a flow.
type Step struct {
	State    StepState `json:"state" enum:"blocked,ready,running,asking,done,skipped,dead,cancelled,undone"`
	Result   string    `json:"result" doc:"What its worker printed; with each, a JSON list"`
	Encoding Encoding  `json:"encoding,omitempty" enum:"base64"`
	Why      string    `json:"why,omitempty" doc:"In a sentence, what it waits for or what went wrong"`
	After    []string  `json:"after,omitempty"`
	Optional bool      `json:"optional,omitempty"`
	Degraded bool      `json:"degraded,omitempty" doc:"Whether it has gone to a fallback, lacks some of its items, or is built on a step that is degraded"`
	Tasks    []TaskID  `json:"tasks,omitempty" doc:"One for each item"`
	Finished int       `json:"finished" doc:"How many of them are done"`
	Undo     []TaskID  `json:"undo,omitempty"`
}
