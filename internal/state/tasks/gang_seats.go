package tasks

import (
	"cmp"
	"slices"

	"meshd/api"
	"meshd/internal/base/limits"
)

// gangsInLine lists the first gangs whose tasks are all queued. The gangs, and the tasks of each, are in order of urgency.
func (m *matcher) gangsInLine() (gangs [][]*Task) {
	if len(m.gangs.byGang) == 0 {
		return nil
	}
	byUrgency := func(a, b *Task) int { return a.urgency().compare(b.urgency()) }
	// Those that did not fit at the last sweep are counted apart, so that they crowd out no other.
	type quota map[bool]int
	within := func(q quota, task *Task) bool {
		q[task.Alert == unserved]++
		return q[task.Alert == unserved] <= limits.GangsSurveyed
	}
	seen := map[Serial]bool{}
	for p := range m.poolsInReach {
		if !p.ganged {
			continue
		}
		found := quota{}
		for task := range m.queue.inOrder(p, limits.QueueScan) {
			if seen[task.Gang] {
				continue
			}
			seen[task.Gang] = true
			if gang := m.gangs.members(task.Gang); !slices.ContainsFunc(gang, func(t *Task) bool { return !t.queued() }) && within(found, task) {
				gangs = append(gangs, slices.SortedFunc(slices.Values(gang), byUrgency))
			}
			if found[false] >= limits.GangsSurveyed {
				break
			}
		}
	}
	slices.SortFunc(gangs, func(a, b []*Task) int { return byUrgency(a[0], b[0]) })
	kept := quota{}
	return slices.DeleteFunc(gangs, func(gang []*Task) bool { return !within(kept, gang[0]) })
}

func (m *matcher) gangLacksOnlyRoom(gang []*Task) bool {
	var calls callBudget
	return !slices.ContainsFunc(gang, func(task *Task) bool {
		return m.queue.pausedAmong(task.needs()) != "" || !m.locksInReach(task) || !calls.take(m.services, task)
	})
}

// gangCanStart reports whether a task's gang, if it has one, would fit were the mesh idle.
func (m *matcher) gangCanStart(task *Task) bool {
	if task.Gang == 0 {
		return true
	}
	gang, calls := m.gangs.members(task.Gang), map[string]int{}
	for _, mate := range gang {
		for _, name := range mate.calls() {
			if calls[name]++; calls[name] > m.queue.rules().service(name).together() {
				return false
			}
		}
	}
	seats, exhausted := m.seat(gang, m.idleBench)
	return seats != nil || !exhausted
}

// roomForGang counts a gang as one probe, or a breaker could stay half-open for as long as only gangs are queued.
func (m *matcher) roomForGang(worker *Worker, needs []string) int {
	if m.room(worker, needs) == 0 {
		return 0
	}
	return worker.Terms.Slots - m.load(worker)
}

// otherProbes leaves a task's own gang out of those that start beside it.
func otherProbes(task *Task, starting []*Task) []*Task {
	if task.Gang == 0 {
		return starting
	}
	return slices.DeleteFunc(slices.Clone(starting), func(other *Task) bool { return other.Gang == task.Gang })
}

// bench is the room that a worker has for a task of a gang.
type bench struct {
	worker *Worker
	slots  int
	spare  Resources
}

func (*matcher) idleBench(_ *Task, worker *Worker) bench {
	return bench{worker, worker.Terms.Slots, worker.Terms.Has}
}

// seat searches for a worker for each of a gang's tasks. It returns nil if it finds no way, and then
// also reports whether it has tried all.
func (m *matcher) seat(gang []*Task, benchOf func(*Task, *Worker) bench) (seats []*Worker, exhausted bool) {
	s := seating{matcher: m, gang: gang, where: map[Serial]api.LeaseID{}, placed: map[api.LeaseID][]*Task{}, seats: make([]*Worker, len(gang)), tries: limits.GangSearch}
	byDemand, room := map[string][]bench{}, map[string]int{}
	for _, task := range gang {
		d := m.queue.demandOf(task)
		key := d.key()
		if _, known := room[key]; !known {
			for _, worker := range m.workersFor(d) {
				b := benchOf(task, worker)
				if fitting := b.spare.holds(d.uses, b.slots); fitting > 0 {
					byDemand[key], room[key] = append(byDemand[key], b), room[key]+fitting
				}
			}
		}
		if room[key]--; room[key] < 0 { // which settles it for a gang of equals
			return nil, true
		}
		s.benches = append(s.benches, byDemand[key])
	}
	if !s.from(0, 0) {
		return nil, s.tries > 0
	}
	return s.seats, false
}

// seating is one search by backtracking.
type seating struct {
	*matcher
	gang    []*Task
	benches [][]bench // for each task
	seats   []*Worker
	where   map[Serial]api.LeaseID
	placed  map[api.LeaseID][]*Task
	tries   int
}

// from seats the tasks from i on. One that is just like the last starts at that one's bench, or
// the search would try every order of the same seats.
func (s *seating) from(i, lastBench int) bool {
	if i == len(s.gang) {
		return true
	}
	task, order := s.gang[i], make([]int, len(s.benches[i]))
	for b := range order {
		order[b] = b
	}
	bonded := func(t *Task) bool { return t.Bonded || len(t.Bonds)+len(t.Spec.Locks) > 0 }
	if bonded(task) {
		slices.SortStableFunc(order, func(a, b int) int {
			return cmp.Compare(s.fit(task, s.benches[i][a].worker, s.where), s.fit(task, s.benches[i][b].worker, s.where))
		})
	} else if i > 0 && !bonded(s.gang[i-1]) && &s.benches[i][0] == &s.benches[i-1][0] {
		order = order[lastBench:]
	}
	for _, at := range order {
		b := s.benches[i][at]
		lease := b.worker.Terms.Lease
		beside := s.placed[lease]
		if s.tries--; s.tries <= 0 {
			return false
		}
		if len(beside) >= b.slots || !b.spare.Covers(usesOf(beside).Plus(task.Spec.Uses)) || s.fit(task, b.worker, s.where) == Hard {
			continue
		}
		if s.seats[i], s.where[task.Serial], s.placed[lease] = b.worker, lease, append(beside, task); s.from(i+1, at) {
			return true
		}
		s.placed[lease] = beside
		delete(s.where, task.Serial)
	}
	return false
}

// nextGang returns the first gang that can start now, each of its tasks with its one worker. It lets
// a more urgent task go first that wants one of the same workers. A gang is all of its Situation,
// so one that would be refused must never be shown.
func (v *surveyor) nextGang(gangs [][]*Task, singles []contender, reserved reservations) []contender {
	for _, gang := range gangs {
		if !v.match.gangLacksOnlyRoom(gang) {
			continue
		}
		seats, _ := v.match.seat(gang, func(task *Task, worker *Worker) bench {
			if reserved.against(task, worker) != nil {
				return bench{}
			}
			return bench{worker, v.match.roomForGang(worker, task.needs()), v.match.spare(worker)}
		})
		if seats == nil || slices.ContainsFunc(singles, func(c contender) bool {
			return c.task.urgency().before(gang[0].urgency()) && slices.ContainsFunc(c.workers, func(w *Worker) bool { return slices.Contains(seats, w) })
		}) {
			continue
		}
		seated, binding := make([]contender, len(gang)), make(Binding, len(gang))
		for i, task := range gang {
			seated[i], binding[i] = contender{task: task, workers: seats[i : i+1]}, Start{Task: task.ID, Worker: seats[i].Terms.Lease}
		}
		if _, allowed := v.match.check(binding); allowed {
			return seated
		}
	}
	return nil
}
