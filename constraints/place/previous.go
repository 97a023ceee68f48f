package place

import (
	"fmt"
	"slices"

	"meshd/constraints"
)

// DefaultMoveCost is one of the file's units.
const DefaultMoveCost = Scale

// ChargeMoves adds a cost for each task that ends on another host than previous
// gives it, even if that host is gone. Tasks that only one side has are ignored.
// It returns the assignment to start from, and may be called once.
func (p *Placement) ChargeMoves(previous map[string]string, cost int64) (start map[string]string, err error) {
	f := p.file
	f.previous, f.moveCost, start = previous, cost, map[string]string{}
	for i, t := range f.tasks {
		host, placed := previous[t.name]
		if !placed {
			continue
		}
		costs := slices.Repeat([]int64{cost}, len(t.hosts))
		if stay := slices.IndexFunc(t.hosts, func(h int) bool { return f.hosts[h].name == host }); stay >= 0 {
			costs[stay], start[t.name] = 0, host
		}
		p.Problem.Table("moving", []constraints.Var{constraints.Var(i)}, costs)
	}
	if err := p.Problem.Err(); err != nil {
		return nil, fmt.Errorf("with a cost for moving: %w", err)
	}
	return start, nil
}

// Moved counts the tasks that an assignment takes from their previous hosts.
func (p *Placement) Moved(assignment map[string]string) int {
	moved := 0
	for name, host := range assignment {
		if p.file.moves(name, host) {
			moved++
		}
	}
	return moved
}

func (f *file) moves(task, host string) bool {
	was, placed := f.previous[task]
	return placed && was != host
}

func (f *file) movingCost(t *task, h int) int64 {
	if f.moves(t.name, f.hosts[h].name) {
		return f.moveCost
	}
	return 0
}
