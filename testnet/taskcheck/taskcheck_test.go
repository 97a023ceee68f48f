package taskcheck

import (
	"errors"
	"slices"
	"testing"

	"meshd/api"
)

// sound has a task that is retried, one that comes after it, and one that is lost for good.
func sound() History {
	lock := []string{"schema"}
	done := func(id api.TaskID, result string, number int) api.Task {
		return api.Task{ID: id, State: api.TaskDone, Result: result, Attempts: []api.Attempt{{Number: number, Outcome: api.OutcomeDone}}}
	}
	return History{
		Added: []Added{{ID: "a", Key: "k"}, {ID: "a", Key: "k"}, {ID: "b", After: []api.TaskID{"a"}}, {ID: "c", Once: true}},
		Runs: []Run{
			{Task: "a", Number: 1, Fence: 1, Locks: lock, Start: 10, End: 20, Saved: "half", Unsure: "most"},
			{Task: "a", Number: 2, Fence: 2, Locks: lock, Start: 30, End: 40, Resumed: "half", Result: "a2"},
			{Task: "b", Number: 1, Fence: 3, Start: 50, End: 60, Result: "b1"},
			{Task: "c", Number: 1, Fence: 4, Locks: lock, Start: 55, End: 70},
		},
		Finishes: []Finish{{"a", 2}},
		Ended:    []api.Task{done("a", "a2", 2), done("b", "b1", 1), {ID: "c", State: api.TaskDead}},
	}
}

func TestCheckFindsWhatIsPlantedAndNothingElse(t *testing.T) {
	again := func(task api.TaskID) func(*History) {
		return func(h *History) { h.Runs = append(h.Runs, Run{Task: task, Number: 2, Fence: 9, Start: 80, End: 90}) }
	}
	for name, c := range map[string]struct {
		plant func(*History)
		want  error
	}{
		"nothing":                        {func(*History) {}, nil},
		"an unsure checkpoint that held": {func(h *History) { h.Runs[1].Resumed = "most" }, nil},
		"a start past the deadline":      {func(h *History) { h.Runs[0].Start = 35 }, nil},
		"a task left ready":              {func(h *History) { h.Ended[1].State = api.TaskReady }, ErrNotDone},
		"a dead task that had retries":   {func(h *History) { h.Added[3].Once = false }, ErrNotDone},
		"an accepted result forgotten":   {func(h *History) { h.Finishes = append(h.Finishes, Finish{"c", 1}) }, ErrNotDone},
		"a late result accepted":         {func(h *History) { h.Finishes[0].Number = 1 }, ErrDoneTwice},
		"a run after the end":            {again("b"), ErrDoneTwice},
		"another attempt's result":       {func(h *History) { h.Runs[0].Result, h.Ended[0].Result = "a1", "a1" }, ErrWrongResult},
		"an early retry":                 {func(h *History) { h.Runs[0].End = 31 }, ErrTaskOverlap},
		"a shared lock":                  {func(h *History) { h.Runs[3].Start = 39 }, ErrLockOverlap},
		"a fence that does not rise":     {func(h *History) { h.Runs[1].Fence = 1 }, ErrFenceOrder},
		"a retry with no retries":        {again("c"), ErrRanTwice},
		"a lost checkpoint":              {func(h *History) { h.Runs[1].Resumed = "" }, ErrCheckpoint},
		"an ignored dependency":          {func(h *History) { h.Runs[2].Start = 25 }, ErrTooEarly},
		"an ignored key":                 {func(h *History) { h.Added[1].ID = "d" }, ErrDuplicateKey},
	} {
		h := sound()
		c.plant(&h)
		if err := h.Check(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestOnlyAcceptedResultsAreFinishes(t *testing.T) {
	log := `{"msg":"refused","task":"a","attempt":1}` + "\nnoise\n" + `{"msg":"done","task":"a","attempt":2}`
	if got := FinishesIn([]byte(log)); !slices.Equal(got, []Finish{{"a", 2}}) {
		t.Errorf("got %v", got)
	}
}
