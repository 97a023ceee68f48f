package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshd/api"
)

func (t *Task) title() string {
	if t.Spec.Name == "" {
		return string(t.ID)
	}
	return fmt.Sprintf("%s (%s)", t.ID, t.Spec.Name)
}

// explainer puts a task's state into words.
type explainer struct {
	*env

	tasks   *records
	queue   *readyQueue
	workers *workerSet
	waits   *waitSet
	match   *matcher
}

// why says in a sentence what a task waits for, or why it went where it did.
func (e *explainer) why(task *Task) string {
	if sentence := e.whyWithoutWorker(task); sentence != "" {
		return sentence
	}
	last := task.last()
	switch task.State {
	case api.TaskBlocked:
		return e.whyBlocked(task)
	case api.TaskReady:
		return e.whyWaiting(task)
	case api.TaskRunning:
		return e.whyRunning(task)
	case api.TaskDone:
		return fmt.Sprintf("It was done by %s%s, where it went %s.", last.Worker, task.viaFallback(), last.Reason)
	default:
	}
	if task.deadLetter() {
		return fmt.Sprintf("It is dead: %s; `meshd dlq retry %s` revives it.", task.Note, task.ID)
	}
	return fmt.Sprintf("It is %s: %s.", task.State, task.Note)
}

// whyWithoutWorker is for flows and people. It returns "" where the usual sentence will do.
func (e *explainer) whyWithoutWorker(task *Task) string {
	switch q := task.Question; {
	case task.HandedTo != 0:
		return e.why(e.tasks.get(task.HandedTo))
	case q != nil && task.State == api.TaskReady:
		return fmt.Sprintf("It waits for a person with the skill %s (%s); answer with `meshd answer %s ANSWER`.", q.skill(), q.Purpose, task.ID)
	case task.State == api.TaskRunning && task.Spec.Event != "":
		return fmt.Sprintf("It waits for an event; send it with `meshd emit %s`.", task.Spec.Event)
	case task.State == api.TaskRunning && task.Composite != nil:
		if child := e.tasks.activeChild(task); child != nil && task.Spec.Kind == api.KindStep {
			return e.why(child)
		}
		return "It runs its steps; see `meshd flow show`."
	case task.State != api.TaskDone:
		return ""
	case q != nil:
		return fmt.Sprintf("It is closed: %s.", q.outcome(""))
	case task.DoneBy != "":
		return fmt.Sprintf("It was done by %s (degraded, as it was handed to a person).", task.DoneBy)
	case task.Stage == 0 && task.degraded() && e.host.MeshVersion() >= 4:
		return "It is done, but rests on a result that came from a fallback or lacks some items."
	case len(task.Attempts) == 0:
		return "It is done."
	}
	return ""
}

func (t *Task) viaFallback() string {
	if t.Stage == 0 {
		return ""
	}
	return fmt.Sprintf(" (degraded, as the fallback %s)", t.needs()[0])
}

// whyBlocked looks back some way for a dead task, since that is what needs a person.
func (e *explainer) whyBlocked(task *Task) string {
	switch {
	case task.Deferred && task.Role.AtOnce == 0:
		return "It waits for the turn of the item that it is part of."
	case task.Deferred:
		return fmt.Sprintf("It waits for its turn: its step runs %d items at once.", task.Role.AtOnce)
	case task.Early:
		return fmt.Sprintf("It waits for its time, which is %s.", timeOf(task.Spec.AtMilli).Format(time.RFC3339))
	}
	const lookBack = 64
	var first *Task
	seen := []*Task{task}
	for next := 0; next < len(seen); next++ { // it grows meanwhile
		for _, id := range seen[next].After {
			before := e.tasks.lookUp(id)
			switch {
			case before == nil || before.State == api.TaskDone:
				continue
			case before.State == api.TaskDead:
				return fmt.Sprintf("It is blocked by %s, which is dead; `meshd dlq retry %s` revives that and frees this.", before.title(), id)
			case len(seen) < lookBack && !slices.Contains(seen, before):
				seen = append(seen, before)
			}
			first = cmp.Or(first, before)
		}
	}
	if task.Unmet > 1 {
		return fmt.Sprintf("It waits for %s, which is %s, and for %d more.", first.title(), first.State, task.Unmet-1)
	}
	return fmt.Sprintf("It waits for %s, which is %s.", first.title(), first.State)
}

func (e *explainer) whyRunning(task *Task) string {
	last, run := task.last(), task.Run
	switch {
	case !run.Taken:
		return fmt.Sprintf("It has been offered to %s %s.", e.workers.get(run.Worker).Terms.Name, run.Reason)
	case run.Stop != "":
		return fmt.Sprintf("It waits for its attempt on %s to stop, as %s.", last.Worker, run.StopWhy)
	case e.waits.lends(task.Serial):
		return fmt.Sprintf("It runs on %s, and has lent its slot while it waits for other tasks.", last.Worker)
	case task.Alert == silent:
		return fmt.Sprintf("It runs on %s, but has given no sign of life for over %v.", last.Worker, task.patience())
	}
	return fmt.Sprintf("It runs on %s%s, where it went %s.", last.Worker, task.viaFallback(), last.Reason)
}

func (e *explainer) whyWaiting(task *Task) string {
	if last := task.last(); task.Due != 0 {
		return fmt.Sprintf("It rests for up to %v before its next try, since attempt %d on %s %s.",
			(task.Due - e.now.Elapsed).Round(100*time.Millisecond), last.Number, last.Worker, last.describe())
	}
	needs := task.needs()
	workers := slices.DeleteFunc(e.match.workersFor(e.queue.demandOf(task)), func(w *Worker) bool { return e.match.fit(task, w, nil) == Hard })
	switch {
	case e.queue.pausedAmong(needs) != "":
		return fmt.Sprintf("It waits because the capability %s is paused; `meshd workers resume %[1]s` ends that.", e.queue.pausedAmong(needs))
	case len(workers) == 0 || !e.match.gangCanStart(task):
		return "It waits for a worker: " + e.whyUnserved(task) + "."
	case e.locks.Closed():
		return "It waits because the mesh has just been restored, and starts nothing while the old leases run out."
	case e.match.held(e.queue.demandOf(task)):
		return e.whyHeld(task)
	case !e.match.locksInReach(task):
		return "It waits for its locks: " + e.locks.InTheWay(task.Spec.Locks) + "."
	case !anyHealthy(workers, needs):
		return "It waits because the breaker is open on every worker that could take it; see `meshd workers`."
	case task.Gang != 0:
		return e.whyGangWaits(task)
	case !e.match.anyHasRoom(workers, needs):
		return fmt.Sprintf("It waits for a slot: every worker that could take it is busy (%s).", someNames(workers))
	case !slices.ContainsFunc(workers, func(w *Worker) bool { return e.match.spare(w).Covers(task.Spec.Uses) }):
		return fmt.Sprintf("It waits for %v, of which other attempts leave too little on %s.", task.Spec.Uses, someNames(workers))
	case e.host.MeshVersion() >= 4:
		reserved := (&surveyor{e.env, e.tasks, e.queue, e.match}).reservations(e.match.gangsInLine())
		if len(reserved.openTo(task, workers)) == 0 {
			return fmt.Sprintf("It waits behind %s, which is larger and has waited longer.", reserved.against(task, workers[0]).title())
		}
	}
	return "It waits for its turn: a slot is free, and the most urgent tasks are being placed."
}

func (e *explainer) whyHeld(task *Task) string {
	at := slices.IndexFunc(task.calls(), func(name string) bool { return e.match.services.allowance(name) == 0 })
	_, obstacle := e.match.services.gauge(task.calls()[at])
	return fmt.Sprintf("It waits for the service %s, which %s.", task.calls()[at], e.match.services.explain(task.calls()[at], obstacle))
}

func (e *explainer) whyGangWaits(task *Task) string {
	mates := e.match.gangs.members(task.Gang)
	for _, mate := range mates {
		if !mate.queued() {
			return fmt.Sprintf("It waits for the rest of the gang %s, of which %s is %s.", task.Spec.Gang, mate.title(), mate.shownState())
		}
	}
	return fmt.Sprintf("It waits until all %d tasks of the gang %s can have their workers, locks and services at once.", len(mates), task.Spec.Gang)
}

func someNames(workers []*Worker) string {
	const shown = 3
	var names []string
	for _, worker := range workers[:min(shown, len(workers))] {
		names = append(names, worker.Terms.Name)
	}
	if len(workers) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(workers)-shown))
	}
	return strings.Join(names, ", ")
}

func (e *explainer) whyUnserved(task *Task) string {
	d := e.queue.demandOf(task)
	if workers := e.match.workersFor(d); len(workers) > 0 {
		if !slices.ContainsFunc(workers, func(w *Worker) bool { return w.Terms.Has.Covers(d.uses) }) {
			return fmt.Sprintf("no live worker could ever fit it, as none has %v; start one with `meshd work%s -- COMMAND`", d.uses, workFlags(d))
		}
		if task.Gang != 0 && e.match.anyFits(task, workers) {
			return fmt.Sprintf("the live workers, and the limits of its services, could never fit all %d tasks of the gang %s at once", len(e.match.gangs.members(task.Gang)), task.Spec.Gang)
		}
		if err := cmp.Or(e.locks.MayLock(workers[0].Terms.Name, task.Spec.Locks), e.actorOf(workers[0]).CheckTask(d.needs, nil, task.Spec.Locks)); err != nil {
			return err.Error()
		}
		return "no live worker would keep its bonds (with, apart) that have no cost"
	}
	flags := workFlags(d)
	for worker := range e.workers.all {
		if !d.pinned && worker.Terms.Variant != "" && !worker.Terms.Draining && worker.has(d.needs) {
			return fmt.Sprintf("no live worker can take it, as the rules do not give it to the variant %s; raise that share, or start `meshd work%s -- COMMAND`", worker.Terms.Variant, flags)
		}
	}
	return fmt.Sprintf("no live worker can take it; start one with `meshd work%s -- COMMAND`", flags)
}

// workFlags are those of a worker that would meet a demand.
func workFlags(d demand) (flags string) {
	for _, need := range d.needs {
		flags += " --cap " + need
	}
	if d.pinned {
		flags += " --variant " + d.variant
	}
	for _, used := range d.uses {
		flags += " --has " + used.String()
	}
	return flags
}
