package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/state/tasks"
)

var (
	errSimLost       = errors.New("a task or its result was lost")
	errSimAttempts   = errors.New("a task's attempts break the rules")
	errSimOrder      = errors.New("a task ran or waits out of turn")
	errSimKey        = errors.New("a key has two tasks")
	errSimUnapproved = errors.New("a step lacks its approval")
	errSimBudget     = errors.New("a budget does not add up")
	errSimFamily     = errors.New("a task disagrees with its subtasks")
	errSimRun        = errors.New("an attempt lacks its lease or its locks")
)

func (s *simulator) checkTaskChanges(entry *simEntry) {
	for serial, task := range s.is.tasks {
		var old *tasks.Task
		if serial < len(s.was.tasks) {
			old = s.was.tasks[serial]
		}
		switch {
		case task == old:
		case task == nil:
			if !isOver(old) || entry.Elapsed-old.Since <= limits.EndedTaskTime {
				s.violate(errSimLost, "%+v", old)
			}
		case old == nil:
			s.checkNewTask(task)
			s.checkAttempts(task, 0)
		default:
			// Of what is over, only a flow and its parts can be taken up again.
			if isOver(old) && (old.State == api.TaskCancelled && old.Role == nil || old.Composite == nil && (old.Role == nil || old.State == api.TaskDone)) &&
				(task.State != old.State || !bytes.Equal(task.Result, old.Result)) {
				s.violate(errSimLost, "%+v became %+v", old, task)
			}
			s.checkAttempts(task, len(old.Attempts))
		}
	}
}

func (s *simulator) checkNewTask(task *tasks.Task) {
	approved := false
	for _, other := range s.is.tasks[:task.Serial] {
		if other == nil {
			continue
		}
		if key := task.Spec.Key; key != "" && task.Question == nil && other.Spec.Key == key && other.Spec.Kind == task.Spec.Kind &&
			(other.State != api.TaskDead || !other.Dropped) {
			s.violate(errSimKey, "%s and %s", other.ID, task.ID)
		}
		if q := other.Question; q != nil && other.Parent == task.Parent && q.Purpose == api.PurposeApproval && !other.Role.Forgotten {
			names := map[string]bool{}
			for _, answer := range q.Answers {
				if answer.Answer == string(api.ActionApprove) {
					names[strings.ToLower(answer.By)] = true
				}
			}
			approved = approved || len(names) >= simApprovers
		}
	}
	if role := task.Role; role != nil && role.Step == "deploy" && role.Part == tasks.PartWork && task.Spec.Kind == "" && !role.Verdict && !approved {
		s.violate(errSimUnapproved, "%+v", task)
	}
}

// simApprovers is what the risk of the step "deploy" calls for.
const simApprovers = 2

// checkAttempts is for a task that had some attempts before this entry.
func (s *simulator) checkAttempts(task *tasks.Task, before int) {
	for i, attempt := range task.Attempts {
		last := i == len(task.Attempts)-1
		if (attempt.Outcome == "") != (last && isAttempted(task)) || attempt.Outcome == api.OutcomeDone && (!last || task.State != api.TaskDone) {
			s.violate(errSimAttempts, "%s is %s after %+v", task.ID, task.State, task.Attempts)
		}
		if next := i + 1; !last && (task.Attempts[next].Fence <= attempt.Fence || task.Spec.Retries == 0 && task.Attempts[next].Life == attempt.Life) {
			s.violate(errSimAttempts, "%s has %d retries, and %+v", task.ID, task.Spec.Retries, task.Attempts)
		}
	}
	for _, id := range task.After {
		// A flow that was done in part may be resumed at any time.
		if first := s.is.task(id); len(task.Attempts) > before && first != nil && first.State != api.TaskDone && !isFlow(first) {
			s.violate(errSimOrder, "%s started, and %s is %s", task.ID, id, first.State)
		}
	}
}

// checkAccount allows that the subtasks of one that is over may have been pruned, with their share.
func (s *simulator) checkAccount(task *tasks.Task, spent api.Amount, settled bool) {
	if a := task.Account; a.Spent < spent || a.Spent > spent && !isOver(task) && len(task.Past) == 0 || task.Spec.Budget != nil &&
		(a.Spent > a.Used || a.Used > a.Drawn || a.Drawn > *task.Spec.Budget && s.is.version < 4 || settled && a.Drawn != a.Spent) {
		s.violate(errSimBudget, "%s has %+v; its attempts and subtasks have spent %d", task.ID, a, spent)
	}
}

// checkFamilies recounts what each task knows of those under it and before it.
func (s *simulator) checkFamilies(*simEntry) {
	if slices.Equal(s.was.tasks, s.is.tasks) {
		return
	}
	type below struct {
		open  int
		spent api.Amount
		busy  bool // a step or a question is open
	}
	sums := make([]below, len(s.is.tasks))
	for serial, task := range slices.Backward(s.is.tasks) {
		if task == nil {
			continue
		}
		sum, parent := sums[serial], &sums[task.Parent]
		for i := range task.Attempts {
			sum.spent += task.Attempts[i].Spent
		}
		settled := task.State.Ended() && sum.open == 0
		if parent.spent += task.Account.Spent; !settled {
			parent.open++
		}
		parent.busy = parent.busy || isOpen(task) && (task.Role != nil || task.Question != nil)
		// A flow that had failed was not cancelled with its parent, and may be resumed.
		above, resumed := s.is.tasks[task.Parent], isFlow(task) && len(task.Past) > 0
		if task.Open != sum.open || task.Parent != 0 && (above == nil || above.State == api.TaskCancelled && !isOver(task) && !resumed) {
			s.violate(errSimFamily, "%+v has %d open, under %+v", task, sum.open, above)
		}
		s.checkAccount(task, sum.spent, settled)
		if isOpen(task) && !s.hasReason(task, sum.busy) {
			s.violate(errSimOrder, "nothing will ever move %+v on", task)
		}
	}
}

// hasReason reports whether an open task waits for something that can come.
func (s *simulator) hasReason(task *tasks.Task, busyBelow bool) bool {
	switch {
	case task.Deferred:
		return s.is.tasks[task.Parent].Deferred || s.anyTask(func(t *tasks.Task) bool {
			return t.Parent == task.Parent && t.Role.Step == task.Role.Step && isOpen(t) && !t.Deferred
		}) != nil
	case task.Early:
		return task.Spec.AtMilli > s.head.UnixMilli
	case task.Spec.Event != "":
		return task.Composite.Stale || tasks.HeardOf(s.is.tasks[task.Role.Flow].Composite.Heard, task.Spec.Event) == nil
	case task.Composite != nil:
		return task.Composite.Stale || busyBelow || task.State == api.TaskBlocked
	case task.HandedTo != 0:
		return busyBelow
	case task.State == api.TaskBlocked:
		return slices.ContainsFunc(task.After, func(id api.TaskID) bool { return !isOver(s.is.task(id)) })
	}
	return task.State != api.TaskRunning || task.Run != nil
}

func (s *simulator) checkRuns(*simEntry) {
	named := 0
	for _, task := range s.is.tasks {
		if task == nil {
			continue
		}
		if task.Hold != "" || task.Composite != nil && task.Composite.StepLease != "" {
			named++
		}
		run := task.Run
		if run == nil {
			continue
		}
		named++
		lease, held := s.is.lease(run.Lease), s.is.grant(run.Fence)
		if lease == nil || (lease.Revoked != "") != (run.Stop != "") || task.State.Ended() && run.Stop == "" {
			s.violate(errSimRun, "%s is %s, with %+v under %+v", task.ID, task.State, run, lease)
		}
		if run.Stop == "" && len(task.Spec.Locks) > 0 && (held == nil || held.Want.Lease != run.Lease || !slices.Equal(held.Want.Names, task.Spec.Locks)) {
			s.violate(errSimRun, "%s needs %v, and has %+v", task.ID, task.Spec.Locks, held)
		}
	}
	for _, lease := range s.is.leases {
		if lease.Managed {
			named--
		}
	}
	if named != 0 {
		s.violate(errSimLeak, "tasks name %d leases more than the mesh keeps for them", named)
	}
}
