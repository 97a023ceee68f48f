package main

// cell is a square of the floor. The origin is at the top left.
type cell struct{ x, y int }

// floor is a grid on which a robot, in one step, waits or moves to one of four neighbours.
type floor struct {
	width, height int
	open          []bool // row by row
}

type robot struct{ start, goal cell }

func (f *floor) index(c cell) int { return c.y*f.width + c.x }

func (f *floor) isOpen(c cell) bool {
	return c.x >= 0 && c.x < f.width && c.y >= 0 && c.y < f.height && f.open[f.index(c)]
}

// choices lists where a robot can be one step later.
func (f *floor) choices(c cell) []cell {
	open := make([]cell, 0, 5)
	for _, next := range [...]cell{c, {c.x + 1, c.y}, {c.x - 1, c.y}, {c.x, c.y + 1}, {c.x, c.y - 1}} {
		if f.isOpen(next) {
			open = append(open, next)
		}
	}
	return open
}

const unreachable = -1

// distancesTo gives, by index, each cell's steps to the goal on an empty floor.
func (f *floor) distancesTo(goal cell) []int32 {
	distances := make([]int32, len(f.open))
	for i := range distances {
		distances[i] = unreachable
	}
	distances[f.index(goal)] = 0
	for queue := []cell{goal}; len(queue) > 0; queue = queue[1:] {
		for _, next := range f.choices(queue[0]) {
			if distances[f.index(next)] == unreachable {
				distances[f.index(next)] = distances[f.index(queue[0])] + 1
				queue = append(queue, next)
			}
		}
	}
	return distances
}
