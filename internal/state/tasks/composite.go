package tasks

import (
	"time"

	"meshd/api"
)

// A composite is a task that no worker runs: a flow, or a step with checks or people
// in it. Whenever its children give it something to decide, its home reads a FlowView
// and proposes a Move. The table knows nothing of what a flow's file means.

// Composite is a composite's own state.
type Composite struct {
	Plan *Plan `msgpack:"p,omitempty"` // a flow's
	// Version counts what a Move must have seen.
	Version    uint64        `msgpack:"v,omitempty"`
	Stale      bool          `msgpack:"s,omitempty"`
	StaleSince time.Duration `msgpack:"t,omitempty"`
	Resumed    bool          `msgpack:"r,omitempty"` // until the next Move
	Undoing    bool          `msgpack:"u,omitempty"`
	Pruned     bool          `msgpack:"x,omitempty"` // some of its steps are no longer kept
	Ending     Ending        `msgpack:"e"`
	// StepLease is a lease that has a step's locks between its attempts.
	StepLease api.LeaseID `msgpack:"k,omitempty"`
	// MoveWait is how long it has waited for its home, in all.
	MoveWait time.Duration `msgpack:"w,omitempty"`
	// Overspent is set from when a spend passes a flow's budget until that is raised.
	Overspent bool `msgpack:"o,omitempty" since:"4"`
	// Heard has the first event, since a flow began, of each of its Plan's Topics.
	Heard []Heard `msgpack:"h,omitempty" since:"4"`
}

// Plan is a flow's file as it was given.
type Plan struct {
	File  string  `msgpack:"f"`
	Paths []Label `msgpack:"p,omitempty"`

	Flows    []Label      `msgpack:"l,omitempty" since:"4"` // the text of those within it, by path
	Attached []Attachment `msgpack:"a,omitempty" since:"4"`
	Topics   []string     `msgpack:"t,omitempty" since:"4"` // that its steps wait for
}

// Attachment is what one path under attach stood for when a flow was given.
type Attachment struct {
	Path  string     `msgpack:"p"`
	Files []api.File `msgpack:"f,omitempty"`
}

// Ending is how a composite, or a task that it added, came out.
type Ending struct {
	Flow api.FlowState `msgpack:"f,omitempty"`
	// Acted is set if work was done, even though the step then failed.
	Acted bool `msgpack:"a,omitempty"`
	// Unknown is set if nobody can tell whether the work took effect.
	Unknown  bool `msgpack:"u,omitempty"`
	Degraded bool `msgpack:"d,omitempty"`
	// Lasting is set for a flow within another that has done something which has no undo.
	Lasting bool `msgpack:"l,omitempty" since:"4"`
}

// Part is what a task does for a step.
type Part string

// The parts of a step.
const (
	PartWork     Part = "work"
	PartUndo     Part = "undo"
	PartCheck    Part = "check"
	PartRepair   Part = "repair"
	PartApproval Part = "approval"
	PartReview   Part = "review"
)

// Role is a task's place in a flow.
type Role struct {
	Flow  Serial `msgpack:"f"` // the outermost
	Step  string `msgpack:"s"`
	Part  Part   `msgpack:"p"`
	Item  int    `msgpack:"i,omitempty"`
	Items int    `msgpack:"n,omitempty"`
	// Verdict is set for a task that only records why there was nothing to run.
	Verdict bool `msgpack:"e,omitempty"`
	// Value is the item as JSON, where an undo may need it.
	Value []byte `msgpack:"v,omitempty"`
	// Without names the optional steps that had failed when its step started.
	Without []string `msgpack:"w,omitempty"`
	// Approved tasks run only on an approval of their own.
	Approved bool `msgpack:"a,omitempty"`
	// Impatient tasks die if no worker comes within their timeout.
	Impatient bool `msgpack:"m,omitempty"`
	// Forgotten tasks no longer count, since their flow was resumed.
	Forgotten bool `msgpack:"x,omitempty"`

	AtOnce int `msgpack:"o,omitempty" since:"4"` // of its step's items; zero for all
	// Degraded is set if its step comes after one that is.
	Degraded bool `msgpack:"d,omitempty" since:"4"`
	// Undoes is set for the undo of a flow within another, and names that flow.
	Undoes api.TaskID `msgpack:"u,omitempty" since:"4"`
}

// FlowState is for a task that is a flow.
func (t *Task) FlowState() api.FlowState {
	switch {
	case t.State == api.TaskCancelled:
		return api.FlowCancelled
	case t.State.Ended():
		return t.Composite.Ending.Flow
	case t.Composite.Undoing:
		return api.FlowUndoing
	}
	return api.FlowRunning
}

// group is tasks of which only the last to end gives their composite something to decide.
type group struct {
	composite Serial
	step      string
}

func (t *Task) group() group { return group{t.Parent, t.Role.Step} }

func (t *Task) editComposite(edit func(*Composite)) {
	t.Composite = new(*t.Composite)
	edit(t.Composite)
}

// moveRequests knows which composites wait for their home. One does from when the last
// of a group of its children ends, until a Move for its newest version is made.
type moveRequests struct {
	*env

	tasks *store

	awaiting    serialSet
	openInGroup map[group]int
	deferred    map[group]*serialSet
}

func newMoveRequests(e *env, tasks *store) *moveRequests {
	return &moveRequests{env: e, tasks: tasks, openInGroup: map[group]int{}, deferred: map[group]*serialSet{}}
}

func (r *moveRequests) index(task *Task, d direction) {
	if task.State.Ended() {
		return
	}
	if task.Composite != nil && task.Composite.Stale && !task.Deferred {
		d.apply(&r.awaiting, task.Serial)
	}
	if task.Role != nil {
		countIn(r.openInGroup, task.group(), d)
	}
	if task.Deferred {
		fileUnder(r.deferred, task.group(), task.Serial, d)
	}
}

// nextInTurn returns a deferred task that may start now, or nil.
func (r *moveRequests) nextInTurn(g group) *Task {
	waiting := r.deferred[g]
	if waiting == nil || r.tasks.get(g.composite).Deferred {
		return nil
	}
	serial, _ := waiting.Min()
	if first := r.tasks.get(serial); first.Role.AtOnce == 0 || r.openInGroup[g]-waiting.Len() < first.Role.AtOnce {
		return first
	}
	return nil
}

func (r *moveRequests) pending(yield func(*Task) bool) {
	r.awaiting.Scan(func(serial Serial) bool { return yield(r.tasks.get(serial)) })
}

// start starts a composite, or starts it again.
func (r *moveRequests) start(task *Task) *Task {
	return r.request(r.tasks.change(task, func(next *Task) {
		next.State, next.Since = api.TaskRunning, r.now.Elapsed
		next.editComposite(func(c *Composite) { c.Ending, c.Stale = Ending{}, false })
		if next.Spec.Event != "" && next.Spec.Timeout > 0 {
			next.Due = r.now.Elapsed + next.Spec.Timeout
		}
	}))
}

// request asks a composite's home to look at it. For one that waits for its turn, start will.
func (r *moveRequests) request(composite *Task) *Task {
	if composite.Deferred {
		return composite
	}
	r.news.wakeMoves()
	return r.tasks.changeComposite(composite, func(c *Composite) {
		if c.Version++; !c.Stale {
			c.Stale, c.StaleSince = true, r.now.Elapsed
		}
	})
}

// satisfy records that a composite's home has moved.
func (r *moveRequests) satisfy(composite *Task, undoing bool) {
	r.tasks.changeComposite(composite, func(c *Composite) {
		c.Version, c.Stale, c.Resumed, c.Undoing = c.Version+1, false, false, undoing
		c.MoveWait += r.now.Elapsed - c.StaleSince
	})
}

// childEnded is for a task that has just ended.
func (r *moveRequests) childEnded(task *Task) {
	if parent := r.tasks.get(task.Parent); task.Role != nil && r.openInGroup[task.group()] == 0 && !parent.State.Ended() {
		r.request(parent)
	}
}

func (p *Plan) bytes() int {
	total := len(p.File) + labelBytes(p.Paths) + labelBytes(p.Flows)
	for _, attached := range p.Attached {
		total += FileListBytes(attached.Files)
	}
	return total
}
