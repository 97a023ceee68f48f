package gap

import (
	"strings"
	"testing"

	"meshd/constraints"
)

// Agent 0 is the cheaper for every job, and has room for two.
const sample = "2 3\n1 2 3\n9 4 8\n2 2 2\n1 1 1\n4 3\n"

func TestCapacityMovesTheCheapestJob(t *testing.T) {
	for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\t"), "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n\r\n")} {
		problem, err := Read("a.gap", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		got, err := constraints.Solve(t.Context(), problem, constraints.Options{Algorithm: "dpop"}, nil)
		if err != nil || got.Cost != 8 || got.Violations != 0 || got.Assignment["1"] != "1" {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestErrorsGiveLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "a.gap:1: the file ends where the number of agents should be",
		"1 2\r\n\r\n1 2.5\r\n":     "a.gap:3: a cost must be a whole number",
		"1 1\n1\n-1\n1":            "a.gap:3: a weight must be a whole number from 0",
		"1 1\n1\n1\n\n":            "a.gap:3: the file ends where a capacity should be",
		sample + "7":               `a.gap:7: the file should end after the capacities, but goes on with "7"`,
		"1000 1000000":             "a.gap:1: the problem is too large",
		strings.Repeat("1", 1<<17): "a.gap:1: a word is longer",
	} {
		if _, err := Read("a.gap", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}
