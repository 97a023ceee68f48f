package recost

import (
	"errors"
	"fmt"
	"strconv"
)

// tokens reads integers. After the first error it gives zeros.
type tokens struct {
	rest []string
	err  error
}

func (t *tokens) next() int64 {
	if t.err == nil && len(t.rest) == 0 {
		t.err = errors.New("the file ends early")
	}
	if t.err != nil {
		return 0
	}
	var number int64
	number, t.err = strconv.ParseInt(t.rest[0], 10, 64)
	t.rest = t.rest[1:]
	return number
}

func (t *tokens) list(count int64) []int {
	var numbers []int
	for ; count > 0 && t.err == nil; count-- {
		numbers = append(numbers, int(t.next()))
	}
	return numbers
}

func (t *tokens) end() error {
	if t.err == nil && len(t.rest) > 0 {
		return fmt.Errorf("%q follows the end of the problem", t.rest[0])
	}
	return t.err
}
