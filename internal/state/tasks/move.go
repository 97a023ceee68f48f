package tasks

import (
	"cmp"
	"slices"

	"meshd/api"
)

// Move is a composite's next move. It counts only at the version that it was made for.
type Move struct {
	Task    api.TaskID `msgpack:"t"`
	Version uint64     `msgpack:"v"`
	Salt    uint64     `msgpack:"s"`

	Forget  []api.TaskID `msgpack:"f,omitempty"`
	Again   []api.TaskID `msgpack:"g,omitempty"`
	Add     []Launch     `msgpack:"a,omitempty"`
	Undoing bool         `msgpack:"u,omitempty"`
	// More asks for another look, though no child has ended.
	More bool     `msgpack:"m,omitempty"`
	End  *Verdict `msgpack:"e,omitempty"`
}

// Launch is a child to add.
type Launch struct {
	Draft    Draft     `msgpack:"d"`
	Role     Role      `msgpack:"r"`
	Question *Question `msgpack:"q,omitempty"`
	// Verdict, if set, ends it at once.
	Verdict *Verdict `msgpack:"v,omitempty"`
	// Audit, if set, is the detail of an audit event.
	Audit string `msgpack:"a,omitempty"`
}

// Verdict ends a task that no worker runs.
type Verdict struct {
	State  api.TaskState `msgpack:"s"`
	Note   string        `msgpack:"n,omitempty"`
	Result []byte        `msgpack:"r,omitempty"`
	Ending Ending        `msgpack:"e"`
	Output []api.File    `msgpack:"o,omitempty" since:"4"`
}

// Move makes a move, unless it is outdated. A repeat is outdated too.
func (t *Table) Move(move Move) error {
	composite := t.tasks.lookUp(move.Task)
	if composite == nil || composite.Composite == nil || composite.State.Ended() || composite.Deferred || composite.Composite.Version != move.Version {
		return nil
	}
	return t.flows.move(composite, move)
}

// flows carries out what a composite's home, or a person who resumes it, has decided.
// It makes a move whole or not at all.
type flows struct {
	*env

	tasks     *store
	leases    *taskLeases
	moves     *moveRequests
	admission *admission
	life      *lifecycle
}

func (f *flows) move(composite *Task, move Move) error {
	added, err := f.admission.newChildren(composite, move)
	if err = cmp.Or(err, f.admission.checkRoom(len(added))); err != nil {
		return err
	}
	if move.Undoing && !composite.Composite.Undoing {
		f.host.Announce("flow.undoing", composite.event(""))
	}
	f.moves.satisfy(composite, move.Undoing)
	for _, id := range move.Forget {
		f.forget(f.tasks.lookUp(id))
	}
	stopping := map[Serial]bool{} // the gangs that cannot start again yet
	for _, id := range move.Again {
		if task := f.tasks.lookUp(id); task.Run != nil && task.Gang != 0 {
			stopping[task.Gang] = true
		}
	}
	for _, id := range move.Again {
		if task := f.tasks.lookUp(id); task.Run == nil && !stopping[task.Gang] {
			f.resume(task)
		}
	}
	f.launch(composite, added, move.Add)
	switch {
	case move.End != nil:
		f.pronounce(composite, *move.End)
	case move.More:
		f.moves.request(composite)
	}
	return nil
}

// acts reports whether a task of a flow does a step's own work.
func (t *Task) acts() bool { return t.Role.Part == PartWork || t.Role.Part == PartRepair }

func (f *flows) launch(composite *Task, added []*Task, launches []Launch) {
	f.life.admit(added)
	for i, launch := range launches {
		if launch.Audit != "" {
			f.host.Announce("flow.audit", added[i].event(launch.Audit))
		}
		if launch.Question != nil {
			f.leases.dropStepLease(composite) // a person may take days, and may want the files
		}
		if launch.Verdict != nil {
			f.pronounce(added[i], *launch.Verdict)
		}
	}
}

func (f *flows) pronounce(task *Task, v Verdict) {
	f.tasks.change(task, func(next *Task) {
		if next.Result, next.Output = v.Result, v.Output; next.Composite != nil {
			next.editComposite(func(c *Composite) { c.Ending = v.Ending })
		}
	})
	f.life.end(task, v.State, v.Note)
}

// forget takes a task, and what failed under it, out of its flow and the dead-letter queue.
func (f *flows) forget(task *Task) {
	wasDeadLetter := task.deadLetter()
	task = f.tasks.change(task, func(next *Task) {
		next.Role = new(*next.Role)
		next.Role.Forgotten, next.Dropped = true, true
	})
	if wasDeadLetter {
		f.life.passOn(task)
	}
	if task.Composite != nil {
		for child := range f.tasks.referrers(task.Serial, childOf) {
			f.forget(child)
		}
	}
}

func (f *flows) resume(task *Task) {
	if task.State.Ended() {
		f.life.revive(task)
	}
	if task.Composite != nil {
		f.moves.request(f.tasks.changeComposite(task, func(c *Composite) { c.Resumed = true }))
	}
}

// reviveStep is Revive for a task of a flow, which then goes on from there.
func (f *flows) reviveStep(task *Task) error {
	flow := f.tasks.get(task.Role.Flow)
	if err := flow.checkRevivable(); err != nil {
		return err
	}
	var above []*Task
	for child := task; child.Role != nil; child = above[len(above)-1] {
		parent := f.tasks.get(child.Parent)
		if err := parent.checkRevivable(); err != nil {
			return err
		}
		if above = append(above, parent); parent.Composite.Undoing && child.Role.Part != PartUndo {
			return f.refuseAfterUndoing(task, flow)
		}
	}
	if len(above) == 1 { // a flow's version has always risen twice for this
		above = append(above, flow)
	}
	if task.Gang != 0 {
		return api.Errorf(api.CodeConflict, "task %s starts only with the rest of its gang; `meshd flow resume %s` runs them all again", task.ID, flow.ID)
	}
	if task.Role.Approved {
		return api.Errorf(api.CodeDenied, "task %s needs a new approval to run again; `meshd flow resume %s` asks for it", task.ID, flow.ID)
	}
	if slices.ContainsFunc(above, func(t *Task) bool { return t.Role != nil && t.Role.AtOnce > 0 }) {
		for _, composite := range slices.Backward(above) { // outermost first, since what is under an item waits for that one's turn
			if composite.State.Ended() {
				f.life.revive(composite)
			}
		}
	}
	f.life.revive(task)
	for _, composite := range above {
		if composite = f.tasks.get(composite.Serial); composite.State.Ended() {
			f.life.revive(composite)
		} else {
			f.moves.request(composite)
		}
	}
	return nil
}

// refuseAfterUndoing does not say that anything was undone, since there may have been nothing to undo.
func (f *flows) refuseAfterUndoing(task, flow *Task) error {
	if f.host.MeshVersion() < 4 { // replicas remember the refusal, and must agree on it
		return api.Errorf(api.CodeConflict, "the steps before task %s have been undone; `meshd flow resume %s` does them again, and then this one", task.ID, flow.ID)
	}
	return api.Errorf(api.CodeConflict, "the flow of task %s has given up, so the task cannot run alone; `meshd flow resume %s` runs it again, after any steps that were undone", task.ID, flow.ID)
}
