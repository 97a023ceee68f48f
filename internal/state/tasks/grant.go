package tasks

import (
	"fmt"
	"slices"

	"meshd/api"
	"meshd/internal/base/glob"
	"meshd/internal/base/limits"
)

// bindingCheck checks one binding, start by start, before anything is granted.
type bindingCheck struct {
	*matcher

	where  map[Serial]api.LeaseID
	placed map[api.LeaseID][]*Task
	locked glob.Tree[urgency] // the names that the binding takes, and for whom
	last   *Task              // the least urgent task that takes any
	calls  callBudget
}

// Grant starts all of a binding's tasks, or none.
func (t *Table) Grant(binding Binding) bool { return t.attempts.grant(binding) }

func (a *attempts) grant(binding Binding) bool {
	c, allowed := a.match.check(binding)
	if !allowed {
		return false
	}
	for _, start := range binding {
		task, worker := a.tasks.lookUp(start.Task), a.workers.get(start.Worker)
		a.offer(task, worker, Run{Home: a.host.NodeName(start.Home), Reason: c.reason(task, worker, start.Peers)})
	}
	return true
}

func (m *matcher) check(binding Binding) (_ *bindingCheck, allowed bool) {
	c := &bindingCheck{matcher: m, where: map[Serial]api.LeaseID{}, placed: map[api.LeaseID][]*Task{}}
	return c, !m.locks.Closed() && !slices.ContainsFunc(binding, func(s Start) bool { return !c.allows(s) }) && !c.splitsAGang(binding) && !c.overtakes()
}

func (c *bindingCheck) allows(start Start) bool {
	task, worker := c.tasks.lookUp(start.Task), c.workers.get(start.Worker)
	if task == nil || worker == nil || !task.queued() || c.where[task.Serial] != "" ||
		!slices.Contains(c.workersFor(c.queue.demandOf(task)), worker) || !c.canTake(worker, task) || !c.locksInReach(task) || len(c.takenFrom(task)) > 0 ||
		c.queue.pausedAmong(task.needs()) != "" || !c.calls.take(c.services, task) {
		return false
	}
	c.where[task.Serial], c.placed[start.Worker] = start.Worker, append(c.placed[start.Worker], task)
	for _, name := range task.Spec.Locks {
		*c.locked.At(name) = task.urgency()
		if c.last == nil || c.last.urgency().before(task.urgency()) {
			c.last = task
		}
	}
	return true
}

func (c *bindingCheck) canTake(worker *Worker, task *Task) bool {
	placed := c.placed[worker.Terms.Lease]
	return !worker.Away && c.load(worker)+len(placed) < worker.Terms.Slots && c.admits(worker, task.needs(), otherProbes(task, placed)) &&
		c.fit(task, worker, c.where) != Hard && (len(task.Spec.Uses) == 0 || c.spare(worker).Covers(usesOf(placed).Plus(task.Spec.Uses)))
}

func (c *bindingCheck) splitsAGang(binding Binding) bool {
	checked := Serial(0)
	for _, start := range binding {
		if gang := c.tasks.lookUp(start.Task).Gang; gang != 0 && gang != checked {
			if checked = gang; slices.ContainsFunc(c.gangs.members(gang), func(mate *Task) bool { return c.where[mate.Serial] == "" }) {
				return true
			}
		}
	}
	return false
}

// takenFrom lists those in the binding whose locks overlap a task's.
func (c *bindingCheck) takenFrom(task *Task) (takers []urgency) {
	for _, name := range task.Spec.Locks {
		for taker := range c.locked.Overlapping(name) {
			takers = append(takers, *taker)
		}
	}
	return takers
}

// overtakes reports whether the binding takes locks from a more urgent task that could
// otherwise start.
func (c *bindingCheck) overtakes() (overtaken bool) {
	if c.last == nil {
		return false
	}
	c.poolsInReach(func(p *pool) bool {
		workers, room := c.vacancies(p)
		seen := 0
		for task := range c.queue.inOrder(p, limits.QueueScan) {
			// A task that no Survey would show could never be started instead.
			if overtaken || seen >= candidatesPerSlot*room || !task.urgency().before(c.last.urgency()) {
				break
			}
			if !c.locksInReach(task) || !c.anyFits(task, workers) {
				continue
			}
			seen++
			takers := c.takenFrom(task)
			overtaken = len(takers) > 0 && task.urgency().before(slices.MinFunc(takers, urgency.compare)) &&
				slices.ContainsFunc(workers, func(w *Worker) bool { return c.canTake(w, task) })
		}
		return !overtaken
	})
	return overtaken
}

// reason says why a task goes to a worker.
func (c *bindingCheck) reason(task *Task, worker *Worker, peers int) string {
	for other, bond := range c.tasks.bondsOf(task) {
		where, isStarting := c.where[other.Serial]
		if !isStarting {
			where = c.whereabouts(other)
		}
		if where != "" && !bond.brokenBy(worker.Terms.Lease, where) {
			if bond.Apart {
				return "to be apart from " + other.title()
			}
			return "to be with " + other.title()
		}
	}
	switch {
	case task.Gang != 0:
		return "together with the rest of the gang " + task.Spec.Gang
	case worker.worstBreaker(task.needs()) == api.BreakerHalfOpen:
		return "to probe whether it has recovered"
	case peers > 0:
		return fmt.Sprintf("in the cheapest plan found for %d coupled tasks", peers+1)
	}
	return fmt.Sprintf("as the least loaded worker that could take it, with %d of %d slots in use", c.load(worker), worker.Terms.Slots)
}
