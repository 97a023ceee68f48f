package tasks

import (
	"fmt"
	"slices"

	"meshd/api"
	"meshd/internal/base/limits"
)

// lifecycle takes tasks from state to state, but for the steps of a Run. Whenever one
// starts or ends, it tells all that depends on that in the same step: the tasks that
// come after, the waits, the budgets and the composite above.
type lifecycle struct {
	*env

	tasks     *store
	leases    *taskLeases
	waits     *waitSet
	moves     *moveRequests
	budgets   *budgets
	admission *admission
	gangs     *gangSet
}

// admit stores new tasks, which have the next serials, and starts them on their way.
func (l *lifecycle) admit(added []*Task) {
	for _, task := range added {
		for _, id := range task.After {
			if before := l.tasks.lookUp(id); before == nil || before.State != api.TaskDone {
				task.Unmet++
			}
		}
		if task.Early = task.Spec.AtMilli > l.now.UnixMilli; task.Early {
			task.Unmet++
		}
		task.Deferred = task.Role != nil && task.Role.AtOnce > 0
		l.tasks.insert(task)
		l.budgets.unsettle(task)
		l.host.Announce("task.added", task.event(""))
	}
	for _, task := range added {
		for _, bond := range task.Bonds {
			if other := l.tasks.lookUp(bond.Task); !other.Bonded {
				l.tasks.change(other, func(next *Task) { next.Bonded = true })
			}
		}
		switch task = l.tasks.get(task.Serial); {
		case task.State != api.TaskBlocked:
		case task.Deferred:
			l.undefer(task.group())
		case task.Unmet == 0:
			l.makeReady(task)
		default:
			l.skipIfHopeless(task)
		}
	}
	l.reweigh(added)
}

func (l *lifecycle) skipIfHopeless(task *Task) {
	for _, id := range task.After {
		if before := l.tasks.lookUp(id); before.over() && before.State != api.TaskDone {
			l.end(task, api.TaskSkipped, skippedFor(before))
			return
		}
	}
}

// undefer starts as many of a step's items as its at_once allows, and what was revived under them meanwhile.
func (l *lifecycle) undefer(g group) {
	for next := l.moves.nextInTurn(g); next != nil; next = l.moves.nextInTurn(g) {
		l.makeReady(l.tasks.change(next, func(next *Task) { next.Deferred = false }))
		for _, child := range slices.Collect(l.tasks.referrers(next.Serial, childOf)) {
			if child.Deferred {
				l.undefer(child.group())
			}
		}
	}
}

// ripen is for a task whose time has come.
func (l *lifecycle) ripen(task *Task) {
	if task = l.tasks.change(task, func(next *Task) { next.Early, next.Unmet = false, next.Unmet-1 }); task.Unmet == 0 {
		l.host.Announce("task.ready", l.makeReady(task).event(""))
	}
}

func (l *lifecycle) makeReady(task *Task) *Task {
	if task.Composite != nil {
		return l.moves.start(task)
	} else if task.Question != nil {
		return l.pose(task, "question.asked")
	}
	unblocks := l.tasks.countAfter(task)
	return l.tasks.change(task, func(next *Task) { next.State, next.Since, next.Unblocks = api.TaskReady, l.now.Elapsed, unblocks })
}

// reweigh counts again for the ready tasks that new ones wait for. One that is
// further back than the count's limit has reached it already.
func (l *lifecycle) reweigh(added []*Task) {
	seen := map[api.TaskID]bool{}
	for range limits.UnblockCount {
		var earlier []*Task
		for _, task := range added {
			for _, id := range task.After {
				if seen[id] {
					continue
				}
				seen[id] = true
				if before := l.tasks.lookUp(id); before.State == api.TaskBlocked {
					earlier = append(earlier, before)
				} else if before.State == api.TaskReady && before.Unblocks < limits.UnblockCount {
					unblocks := l.tasks.countAfter(before)
					l.tasks.change(before, func(next *Task) { next.Unblocks = unblocks })
				}
			}
		}
		added = earlier
	}
}

// lendPlace puts the subtasks that a task waits for just ahead of where it stood. Else
// its slot would go to the next parent in line, until all had started and were waiting.
func (l *lifecycle) lendPlace(parent *Task, awaited []Serial) {
	place := min(parent.urgency().sinceMilli-1, l.now.Elapsed.Milliseconds())
	for _, serial := range awaited {
		if task := l.tasks.get(serial); task.Parent == parent.Serial && task.Place == nil {
			l.tasks.change(task, func(next *Task) { next.Place = &place })
		}
	}
}

// end puts a task into a final state, and tells all that waits for it.
func (l *lifecycle) end(task *Task, state api.TaskState, note string) {
	l.passOn(l.markEnded(task, state, note))
}

func (l *lifecycle) markEnded(task *Task, state api.TaskState, note string) *Task {
	task = l.tasks.get(task.Serial)
	revivable := task.State.Ended()
	l.leases.dropHold(task)
	l.leases.dropStepLease(task)
	task = l.tasks.change(task, func(next *Task) {
		next.State, next.Note, next.Alert, next.Due, next.Early, next.Deferred = state, note, "", 0, false, false
		next.Since, next.EndedMilli, next.Dropped = l.now.Elapsed, l.now.UnixMilli, !next.worthReviving()
	})
	event := task.attemptEvent(note)
	event.WasDead = revivable
	l.host.Announce("task."+string(state), event)
	if !revivable && task.settled() {
		l.budgets.settle(task)
	}
	l.waits.advance(task.Serial)
	l.news.taskEnded(task.ID)
	if task.Question != nil {
		l.closeQuestion(task)
	} else if task.Spec.Kind == api.KindFlow {
		l.host.Announce("flow."+string(task.FlowState()), task.event(note))
	}
	if state == api.TaskDead && task.Open > 0 {
		l.withdrawQuestions(task)
	}
	if task.Role != nil {
		l.undefer(task.group())
	}
	l.moves.childEnded(task)
	return l.tasks.get(task.Serial)
}

// worthReviving reports whether a task that dies goes to the dead-letter queue.
func (t *Task) worthReviving() bool {
	return t.Trial == nil && t.Spec.Kind == "" && (t.Role == nil || !t.Role.Verdict)
}

// passOn frees the tasks that come after one that is done, and skips those that come
// after one that never will be.
func (l *lifecycle) passOn(ended *Task) {
	for queue := []*Task{ended}; len(queue) > 0; queue = queue[1:] {
		before := queue[0]
		queue = append(queue, l.breakUpGang(before)...)
		for later := range l.tasks.referrers(before.Serial, comesAfter) {
			switch {
			case later.State != api.TaskBlocked || later.HandedTo != 0 || !before.over():
			case before.State != api.TaskDone:
				queue = append(queue, l.markEnded(later, api.TaskSkipped, skippedFor(before)))
			case l.tasks.change(later, func(next *Task) { next.Unmet-- }).Unmet == 0:
				l.host.Announce("task.ready", l.makeReady(later).event(""))
			}
		}
	}
}

func skippedFor(before *Task) string {
	return fmt.Sprintf("it comes after %s, which is %s", before.title(), before.State)
}

func (l *lifecycle) revive(task *Task) {
	if task.State == api.TaskDone { // a flow that was partial
		for later := range l.tasks.referrers(task.Serial, comesAfter) {
			if later.State == api.TaskBlocked && later.HandedTo == 0 {
				l.tasks.change(later, func(next *Task) { next.Unmet++ })
			}
		}
	}
	l.tasks.change(task, func(next *Task) {
		next.Past = append(slices.Clip(next.Past[max(0, len(next.Past)+1-limits.AttemptsKept):]), Life{next.presentLife(), l.now.UnixMilli})
		next.Stage, next.Tally, next.Note, next.EndedMilli, next.Place = 0, tally{}, "", 0, nil
		next.Dropped, next.Due, next.Result, next.Output = false, 0, nil, nil
	})
	if task.Role != nil && (task.Role.AtOnce > 0 || l.tasks.get(task.Parent).Deferred) {
		l.undefer(l.tasks.change(task, func(next *Task) { next.State, next.Deferred = api.TaskBlocked, true }).group())
	} else {
		l.makeReady(task)
	}
	revived := l.tasks.get(task.Serial)
	if task.settled() {
		l.budgets.unsettle(revived)
	}
	l.host.Announce("task.revived", revived.event(""))
}
