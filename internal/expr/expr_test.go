package expr

import (
	"errors"
	"testing"
)

func run(t *testing.T, text string, input Value) (Value, error) {
	t.Helper()
	program, err := Compile(text)
	if err != nil {
		return nil, err
	}
	return program.Value(input)
}

func TestRunawaysAreCutOff(t *testing.T) {
	for _, text := range []string{`last(repeat(1))`, `def f: try f catch f; f`, `reduce range(40) as $i ("x"; . + .) | length`} {
		if _, err := run(t, text, nil); !errors.Is(err, ErrBound) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNothingOutsideIsInReach(t *testing.T) {
	t.Setenv("MESHD_SECRET", "kept from expressions")
	for _, text := range []string{`env.MESHD_SECRET`, `$ENV.MESHD_SECRET`, `input`, `import "expr" as e; 1`} {
		if value, _ := run(t, text, nil); value != nil {
			t.Errorf("%s gave %v", text, value)
		}
	}
}

func TestLargeNumbersStayExact(t *testing.T) {
	input, _ := Parse([]byte(`{"id": 9007199254740993}`))
	if value, err := run(t, `.id + 2 | tostring`, input); value != "9007199254740995" {
		t.Errorf("got %v, %v", value, err)
	}
}
