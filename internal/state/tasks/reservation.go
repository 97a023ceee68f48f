package tasks

import (
	"cmp"
	"slices"

	"meshd/api"
	"meshd/internal/base/limits"
)

// reservation keeps less urgent tasks from a worker, so that room gathers there for one
// that is large. It is worked out for each survey, and nothing holds it. Since only urgency
// decides who gives way, no two can wait for each other.
type reservation struct {
	task  *Task
	uses  Resources
	slots bool // it is short of those too
}

type reservations map[api.LeaseID][]reservation

// against returns the task for whose sake another may not have a worker, or nil.
func (r reservations) against(task *Task, worker *Worker) *Task {
	if task.Place != nil || task.Kept { // what is in the large task's way may be waiting for this one
		return nil
	}
	for _, held := range r[worker.Terms.Lease] {
		ownGang := task.Gang != 0 && task.Gang == held.task.Gang
		if !ownGang && held.task.urgency().before(task.urgency()) && (held.slots || held.uses.Shares(task.Spec.Uses)) {
			return held.task
		}
	}
	return nil
}

func (r reservations) openTo(task *Task, workers []*Worker) []*Worker {
	if len(r) == 0 {
		return workers
	}
	return slices.DeleteFunc(slices.Clone(workers), func(w *Worker) bool { return r.against(task, w) != nil })
}

func (v *surveyor) reservations(gangs [][]*Task) (r reservations) {
	reserve := func(worker *Worker, held reservation) {
		if r == nil {
			r = reservations{}
		}
		r[worker.Terms.Lease] = append(r[worker.Terms.Lease], held)
	}
	if len(v.match.leases.used) > 0 {
		for p := range v.match.poolsInReach {
			if task, worker := v.starving(p); task != nil {
				reserve(worker, reservation{task: task, uses: p.uses})
			}
		}
	}
	for _, gang := range gangs {
		if v.now.Elapsed-gang[0].Since < limits.GangPatience || !v.match.gangLacksOnlyRoom(gang) {
			continue
		}
		seats, _ := v.match.seat(gang, func(task *Task, worker *Worker) bench {
			if worker.worstBreaker(task.Spec.Needs) == api.BreakerOpen {
				return bench{worker: worker}
			}
			return v.match.idleBench(task, worker)
		})
		for i, worker := range seats {
			wanted := len(slices.DeleteFunc(slices.Clone(seats), func(w *Worker) bool { return w != worker }))
			reserve(worker, reservation{gang[0], gang[i].Spec.Uses, worker.Terms.Slots-v.match.load(worker) <= wanted})
		}
		if seats != nil {
			break // or many gangs could keep every worker idle
		}
	}
	return r
}

// starving returns a pool's first task if it has long lacked only resources, and the worker
// that is closest to having them. That one's shortfall can then only shrink.
func (v *surveyor) starving(p *pool) (*Task, *Worker) {
	if len(p.uses) == 0 || p.ganged || v.match.held(p.demand) {
		return nil, nil
	}
	for task := range v.queue.inOrder(p, sweptFront) {
		if v.now.Elapsed-task.Since < limits.LargeTaskPatience || !v.match.locksInReach(task) {
			continue
		}
		workers := slices.DeleteFunc(v.match.workersFor(p.demand), func(w *Worker) bool {
			return w.Away || w.worstBreaker(p.needs) == api.BreakerOpen || v.match.fit(task, w, nil) == Hard
		})
		if len(workers) == 0 {
			continue
		}
		closest := slices.MinFunc(workers, func(a, b *Worker) int { return cmp.Compare(v.shortfall(a, p.uses), v.shortfall(b, p.uses)) })
		if v.shortfall(closest, p.uses) == 0 {
			break
		}
		return task, closest
	}
	return nil, nil
}

// shortfall adds up the share of each resource that a worker lacks just now.
func (v *surveyor) shortfall(worker *Worker, uses Resources) (shares float64) {
	spare := v.match.spare(worker)
	for _, used := range uses {
		shares += float64(max(0, used.Amount-spare.Of(used.Name))) / float64(used.Amount)
	}
	return shares
}
