// Package taskcheck judges a run of tasks. It holds what the mesh says of them to
// what their adders and workers saw for themselves.
package taskcheck

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"meshd/api"
)

// What Check can find.
var (
	ErrNotDone      = errors.New("an acknowledged task is not done")
	ErrDoneTwice    = errors.New("a task was finished twice")
	ErrWrongResult  = errors.New("the result is not that of the accepted attempt")
	ErrTaskOverlap  = errors.New("live attempts of one task overlap")
	ErrLockOverlap  = errors.New("live attempts that share a lock overlap")
	ErrFenceOrder   = errors.New("a later attempt has no higher fence")
	ErrRanTwice     = errors.New("a task with no retries ran twice")
	ErrCheckpoint   = errors.New("an attempt did not get the last checkpoint")
	ErrTooEarly     = errors.New("a task ran before one that it comes after was done")
	ErrDuplicateKey = errors.New("one key gave two tasks")
)

// Moment is a point on any one clock that all of a history shares.
type Moment int64

// Added is a task whose adding was acknowledged.
type Added struct {
	ID    api.TaskID
	Key   string       `json:",omitempty"`
	After []api.TaskID `json:",omitempty"`
	Once  bool         `json:",omitempty"` // it has no retries, so it may end dead
}

// Run is an attempt, as its own work saw it.
type Run struct {
	Task   api.TaskID
	Number int
	Fence  api.Fence
	Locks  []string `json:",omitempty"`
	// It was live from Start to End. An End before Start means that it never was.
	Start, End Moment
	// Resumed is the checkpoint that it was given, Saved its last that was
	// acknowledged, and Unsure one after that which was not.
	Resumed, Saved, Unsure string `json:",omitempty"`
	// Result is empty unless it got as far as giving one.
	Result string `json:",omitempty"`
}

func (r Run) String() string {
	return fmt.Sprintf("attempt %d of %s (fence %d, live from %d to %d)", r.Number, r.Task, r.Fence, r.Start, r.End)
}

// Finish is a worker's word that the mesh accepted an attempt's result.
type Finish struct {
	Task   api.TaskID `json:"task"`
	Number int        `json:"attempt"`
}

// History is all that was seen, in any order.
type History struct {
	Added    []Added
	Runs     []Run
	Finishes []Finish
	// Ended has the mesh's account of tasks that should have ended. A task may
	// come more than once.
	Ended []api.Task
}

// findings keeps the first violation of each kind.
type findings struct{ err error }

func (f *findings) note(kind error, format string, args ...any) {
	if !errors.Is(f.err, kind) {
		f.err = errors.Join(f.err, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
	}
}

// Check joins the first violation of each kind.
func (h History) Check() error {
	var f findings
	byTask, byLock := map[api.TaskID][]Run{}, map[string][]Run{}
	for _, run := range slices.SortedFunc(slices.Values(h.Runs), func(a, b Run) int { return cmp.Compare(a.Number, b.Number) }) {
		byTask[run.Task] = append(byTask[run.Task], run)
		for _, name := range run.Locks {
			byLock[name] = append(byLock[name], run)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byTask)) {
		f.checkTurns(byTask[id], ErrTaskOverlap)
		f.checkCheckpoints(byTask[id])
	}
	for _, name := range slices.Sorted(maps.Keys(byLock)) {
		f.checkTurns(byLock[name], ErrLockOverlap)
	}
	f.checkAdded(h.Added, byTask)
	f.checkEnds(h, byTask)
	return f.err
}

// checkTurns is for runs that must exclude each other.
func (f *findings) checkTurns(runs []Run, overlap error) {
	live := slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.End < r.Start })
	slices.SortFunc(live, func(a, b Run) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(live); i++ { // if any two overlap, two neighbours do
		if before, run := live[i-1], live[i]; run.Start < before.End {
			f.note(overlap, "%v and %v", before, run)
		} else if run.Fence <= before.Fence {
			f.note(ErrFenceOrder, "%v and then %v", before, run)
		}
	}
}

// checkCheckpoints is for one task's runs, by number.
func (f *findings) checkCheckpoints(runs []Run) {
	possible := []string{""}
	for _, run := range runs {
		if !slices.Contains(possible, run.Resumed) {
			f.note(ErrCheckpoint, "%v got %q, not one of %q", run, run.Resumed, possible)
		}
		if possible = []string{cmp.Or(run.Saved, run.Resumed)}; run.Unsure != "" {
			possible = append(possible, run.Unsure)
		}
	}
}

func (f *findings) checkAdded(all []Added, runs map[api.TaskID][]Run) {
	byKey := map[string]api.TaskID{}
	for _, added := range all {
		if other := cmp.Or(byKey[added.Key], added.ID); added.Key != "" && other != added.ID {
			f.note(ErrDuplicateKey, "%q gave %s and %s", added.Key, other, added.ID)
		}
		byKey[added.Key] = added.ID
		own := runs[added.ID]
		if added.Once && len(own) > 1 {
			f.note(ErrRanTwice, "%v and %v", own[0], own[1])
		}
		for _, run := range own {
			for _, before := range added.After {
				if !slices.ContainsFunc(runs[before], func(r Run) bool { return r.Result != "" && r.End <= run.Start }) {
					f.note(ErrTooEarly, "%v comes after %s", run, before)
				}
			}
		}
	}
}

func (f *findings) checkEnds(h History, runs map[api.TaskID][]Run) {
	once, accepted := map[api.TaskID]bool{}, map[api.TaskID]int{}
	for _, added := range h.Added {
		once[added.ID] = added.Once
	}
	accept := func(id api.TaskID, number int) {
		if other, found := accepted[id]; found && other != number {
			f.note(ErrDoneTwice, "%s by attempts %d and %d", id, other, number)
		}
		accepted[id] = number
	}
	for _, finish := range h.Finishes {
		accept(finish.Task, finish.Number)
	}
	for _, task := range h.Ended {
		for _, attempt := range task.Attempts {
			if attempt.Outcome == api.OutcomeDone {
				accept(task.ID, attempt.Number)
			}
		}
		number, finished := accepted[task.ID]
		gave := func(r Run) bool { return r.Number == number && r.Result != "" && r.Result == task.Result }
		switch {
		case task.State == api.TaskDead && once[task.ID] && !finished:
		case task.State != api.TaskDone:
			f.note(ErrNotDone, "%s is %s: %s", task.ID, task.State, task.Why)
		case !slices.ContainsFunc(runs[task.ID], gave):
			f.note(ErrWrongResult, "%s has %q from attempt %d", task.ID, task.Result, number)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(accepted)) {
		if own := runs[id]; len(own) > 0 && own[len(own)-1].Number > accepted[id] {
			f.note(ErrDoneTwice, "%v came after attempt %d was accepted", own[len(own)-1], accepted[id])
		}
	}
}
