package recost

import (
	"fmt"
	"strconv"
)

// numbered is variables named by consecutive numbers, with values counted from 0.
type numbered struct {
	first int
	sizes []int
}

func (n numbered) indexes(assignment Assignment) ([]int, error) {
	if len(assignment) != len(n.sizes) {
		return nil, fmt.Errorf("%d values for %d variables", len(assignment), len(n.sizes))
	}
	indexes := make([]int, len(n.sizes))
	for i, size := range n.sizes {
		name := strconv.Itoa(n.first + i)
		index, err := strconv.Atoi(assignment[name])
		if err != nil || index < 0 || index >= size {
			return nil, fmt.Errorf("variable %s has %q, not a value below %d", name, assignment[name], size)
		}
		indexes[i] = index
	}
	return indexes, nil
}

func (n numbered) Decode(indexes []int) (Assignment, error) {
	assignment := Assignment{}
	for i, index := range indexes {
		assignment[strconv.Itoa(n.first+i)] = strconv.Itoa(index)
	}
	_, err := n.indexes(assignment)
	return assignment, err
}
