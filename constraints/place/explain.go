package place

import "meshd/constraints"

// Share is one task's part of a placement's cost. The two tasks of a pair pay
// half each, so the totals of all tasks add up to the cost exactly.
type Share struct {
	Own, Crowding, Together, Apart, Moving int64

	MovedFrom string // empty if it stayed or is new
	// NextHost is the cheapest other host that the task could move to by itself
	// without breaking a hard constraint, or empty. NextAdds is what the whole
	// placement would then cost more.
	NextHost string
	NextAdds int64
}

// Total adds up the parts.
func (s Share) Total() int64 { return s.Own + s.Crowding + s.Together + s.Apart + s.Moving }

// Explain divides the cost of one of the Problem's assignments among the tasks,
// in time linear in the size of the Problem.
func (p *Placement) Explain(assignment map[string]string) map[string]Share {
	l := p.file.layOut(assignment)
	shares := make(map[string]Share, len(l.tasks))
	for i := range l.tasks {
		l.findNextHost(i)
		shares[l.tasks[i].name] = l.shares[i]
	}
	return shares
}

// layout is an assignment, counted up by host and by group.
type layout struct {
	*file

	hostOf  []int              // by task
	shares  []Share            // by task
	spreads [][]*spread        // by task, of its groups
	crowd   []int64            // by host, its tasks
	used    []map[string]int64 // by host and resource
}

// spread is where a group's tasks are.
type spread struct {
	group

	apart bool
	on    map[int]int64 // by host, its tasks of the group
}

func (f *file) layOut(assignment map[string]string) *layout {
	l := &layout{
		file: f, hostOf: make([]int, len(f.tasks)), shares: make([]Share, len(f.tasks)), spreads: make([][]*spread, len(f.tasks)),
		crowd: make([]int64, len(f.hosts)), used: make([]map[string]int64, len(f.hosts)),
	}
	for h := range l.used {
		l.used[h] = map[string]int64{}
	}
	for i, t := range f.tasks {
		h := f.hostAt[assignment[t.name]]
		l.hostOf[i] = h
		l.crowd[h]++
		for resource, amount := range t.uses {
			l.used[h][resource] = addUpTo(l.used[h][resource], amount)
		}
	}
	earlier := make([]int64, len(f.hosts))
	for i, h := range l.hostOf {
		t := &f.tasks[i]
		l.shares[i] = Share{Own: t.costs[h], Moving: f.movingCost(t, h), Crowding: halves(f.crowding, l.crowd[h]-1, earlier[h])}
		if f.moves(t.name, f.hosts[h].name) {
			l.shares[i].MovedFrom = f.previous[t.name]
		}
		earlier[h]++
	}
	for _, g := range f.together {
		l.divide(&spread{group: g})
	}
	for _, g := range f.apart {
		l.divide(&spread{group: g, apart: true})
	}
	return l
}

// halves is a task's part of the cost of its pairs. A millionth that cannot be
// halved goes to the later task of the pair.
func halves(perPair, partners, earlierPartners int64) int64 {
	return perPair/2*partners + perPair%2*earlierPartners
}

func (l *layout) divide(s *spread) {
	s.on = map[int]int64{}
	for _, t := range s.tasks {
		s.on[l.hostOf[t]]++
		l.spreads[t] = append(l.spreads[t], s)
	}
	if s.cost == constraints.Forbidden {
		return
	}
	earlier := map[int]int64{}
	for position, t := range s.tasks {
		h := l.hostOf[t]
		if s.apart {
			l.shares[t].Apart += halves(s.cost, s.on[h]-1, earlier[h])
		} else {
			l.shares[t].Together += halves(s.cost, int64(len(s.tasks))-s.on[h], int64(position)-earlier[h])
		}
		earlier[h]++
	}
}

func (l *layout) findNextHost(i int) {
	t, here, share := &l.tasks[i], l.hostOf[i], &l.shares[i]
	pairs, barred := map[int]int64{}, map[int]bool{} // by host; pairs is up to a constant
	for _, s := range l.spreads[i] {
		if s.cost == constraints.Forbidden && !s.apart {
			return
		}
		for h, partners := range s.on {
			if h == here {
				partners--
			}
			switch {
			case s.cost == constraints.Forbidden:
				barred[h] = true
			case s.apart:
				pairs[h] += s.cost * partners
			default:
				pairs[h] -= s.cost * partners
			}
		}
	}
	costOn := func(h int, neighbours int64) int64 {
		return t.costs[h] + l.movingCost(t, h) + l.crowding*neighbours + pairs[h]
	}
	now := costOn(here, l.crowd[here]-1)
	for _, h := range t.hosts {
		if h == here || barred[h] || !l.hosts[h].offers(t.needs) || !l.hasRoom(h, t) {
			continue
		}
		if adds := costOn(h, l.crowd[h]) - now; share.NextHost == "" || adds < share.NextAdds {
			share.NextHost, share.NextAdds = l.hosts[h].name, adds
		}
	}
}

func (l *layout) hasRoom(h int, t *task) bool {
	for resource, amount := range t.uses {
		if limit, limited := l.hosts[h].capacity[resource]; limited && amount > 0 && l.used[h][resource] > limit-amount {
			return false
		}
	}
	return true
}
