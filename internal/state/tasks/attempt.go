package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"meshd/api"
	"meshd/dmutex"
	"meshd/internal/base/limits"
)

// attempts takes a task's Run from its offer to its end. A Run has its slot, lease, fence
// and locks from one step, and gives them all up in one.
type attempts struct {
	*env

	tasks    *store
	queue    *readyQueue
	leases   *taskLeases
	workers  *workerSet
	waits    *waitSet
	figures  *variantFigures
	match    *matcher
	budgets  *budgets
	life     *lifecycle
	services *serviceSet
	gangs    *gangSet
}

func (t *Task) editAttempt(edit func(*Attempt)) {
	t.Attempts = slices.Clone(t.Attempts)
	edit(&t.Attempts[len(t.Attempts)-1])
}

func (t *Task) patience() time.Duration { return min(limits.SilentAfter, t.Spec.Timeout/2) }

// nextLook is when a live attempt times out or, before that, has been silent too long.
func (t *Task) nextLook() time.Duration {
	timeout := t.Run.Began + t.Spec.Timeout
	if t.Alert == silent {
		return timeout
	}
	return min(timeout, t.Run.Alive+t.patience())
}

// offer gives a task its slot, its lease, its fence and its locks.
func (a *attempts) offer(task *Task, worker *Worker, run Run) {
	run.Worker, run.Began = worker.Terms.Lease, a.now.Elapsed
	if run.Possible = max(task.Since, task.RestedAt, worker.FreeSince); len(task.Spec.Locks)+len(worker.Breakers)+len(task.Spec.Calls)+len(task.Spec.Uses) > 0 || task.Gang != 0 {
		run.Possible = a.now.Elapsed // when its locks or resources came free, or a breaker let it through, is not kept
	}
	if task.Gang != 0 {
		run.Muster = summoned
	}
	a.services.countStart(task)
	heir := a.leases.heirOf(task)
	run.Lease = a.leases.manage(task, worker.Terms.Name, run.Worker, heir)
	switch held := a.locks.Demanded(a.leases.holder(task)); {
	case held != nil:
		run.Fence = a.locks.Pass(held, run.Lease).Fence
	case len(task.Spec.Locks) > 0:
		run.Fence = a.locks.Demand(run.Lease, task.Spec.Locks, "task "+task.title(), 0).Fence
	default:
		run.Fence = a.locks.NextFence()
	}
	a.leases.dropHold(task)
	a.tasks.change(task, func(next *Task) {
		next.State, next.Run, next.Due = api.TaskRunning, &run, a.now.Elapsed+limits.OfferTime
		if next.Kept = heir != ""; next.Alert == unserved {
			next.Alert = ""
		}
	})
	a.workers.change(worker, func(next *Worker) { next.LastFence = run.Fence })
	a.news.wakeWorker(run.Worker)
}

// withdraw takes back an offer, which no worker has seen.
func (a *attempts) withdraw(task *Task) { a.stop(task, "", "") }

func (a *attempts) begin(task *Task, worker *Worker, by *dmutex.RequestID) *Task {
	run := *task.Run
	run.Taken, run.Began, run.Alive = true, a.now.Elapsed, a.now.Elapsed
	if by != nil {
		run.TakenBy = *by
	}
	attempt := Attempt{
		Number: task.last().Number + 1, Worker: worker.Terms.Name, WorkerLease: run.Worker, Variant: worker.Terms.Variant,
		Home: run.Home, Reason: run.Reason, Fence: run.Fence, Stage: task.Stage, StartedMilli: a.now.UnixMilli,
		Life: task.life(), Placing: a.now.Elapsed - run.Possible,
	}
	run.Home, run.Reason = "", ""
	task = a.tasks.change(task, func(next *Task) {
		next.Run = &run
		next.Attempts = append(slices.Clip(next.Attempts[max(0, len(next.Attempts)+1-limits.AttemptsKept):]), attempt)
		next.Due = next.nextLook()
	})
	a.host.Announce("task.started", task.attemptEvent(""))
	return task
}

func (a *attempts) noteLife(task *Task) {
	a.tasks.change(task, func(next *Task) {
		run := *next.Run
		if run.Alive, next.Run = a.now.Elapsed, &run; next.Alert == silent {
			next.Alert = ""
		}
		next.Due = next.nextLook()
	})
}

func (a *attempts) spend(task *Task, spend Spend) (reply api.SpendReply, err error) {
	labels := slices.Concat(spend.Labels, task.last().Labels) // the newer value stands
	slices.SortStableFunc(labels, func(x, y Label) int { return cmp.Compare(x.Key, y.Key) })
	labels = slices.CompactFunc(labels, func(x, y Label) bool { return x.Key == y.Key })
	if err := checkLabelCount(labels); err != nil {
		return reply, err
	}
	refusal := a.budgets.check(task, spend.Amount)
	if refusal != nil {
		if a.host.MeshVersion() < 4 || spend.Amount > a.budgets.countable(task) {
			return reply, refusal
		}
		payer := a.tasks.payer(task)
		refusal = api.Errorf(api.CodeDenied, "a spend of %v is recorded, but task %s had only %v left of its budget of %v; spend no more",
			spend.Amount, payer.ID, payer.left(), *payer.Spec.Budget)
	}
	reply.Left = a.budgets.charge(task, spend.Amount)
	task = a.tasks.change(task, func(next *Task) {
		next.editAttempt(func(last *Attempt) { last.Spent, last.Labels = plus(last.Spent, spend.Amount), labels })
	})
	if a.noteLife(task); spend.Amount > 0 {
		event := task.attemptEvent("")
		event.Amount = spend.Amount
		a.host.Announce("task.spent", event)
	}
	reply.Spent = task.Account.Spent
	return reply, refusal
}

func (a *attempts) lookAt(task *Task) {
	switch run := task.Run; {
	case !run.Taken:
		offered := []*Task{task}
		if task.Gang != 0 {
			offered = a.gangs.members(task.Gang)
		}
		a.withdraw(task)
		for _, lapsed := range offered {
			if lapsed.Run != nil && !lapsed.Run.Taken && lapsed.Run.Muster != present {
				a.workers.markAway(lapsed.Run.Worker)
			}
		}
	case a.now.Elapsed >= run.Began+task.Spec.Timeout:
		a.stop(task, api.OutcomeTimeout, fmt.Sprintf("it passed its timeout of %v", task.Spec.Timeout))
	case a.waits.lends(task.Serial):
		a.noteLife(task)
	default:
		a.tasks.change(task, func(next *Task) {
			next.Alert = silent
			next.Due = next.nextLook()
		})
		a.host.Announce(string(silent), task.attemptEvent(fmt.Sprintf("no sign of life for %v", task.patience())))
	}
}

// stop halts a task's Run, and with it those of its gang.
func (a *attempts) stop(task *Task, outcome api.Outcome, why string) {
	if a.halt(task, outcome, why) {
		a.stopGang(task)
	}
}

// halt withdraws an offer, or refuses an attempt's renewals. Nothing passes on until its lease is over.
func (a *attempts) halt(task *Task, outcome api.Outcome, why string) (halted bool) {
	switch run := *task.Run; {
	case !run.Taken:
		a.tasks.change(task, func(next *Task) { next.State, next.Run, next.Due = api.TaskReady, nil, 0 })
		_ = a.locks.EndLease(run.Lease) // it may be over already
	case run.Stop == "":
		run.Stop, run.StopWhy = outcome, why
		a.tasks.change(task, func(next *Task) { next.Run, next.Due = &run, 0 })
		a.locks.Revoke(run.Lease, why)
		a.news.wakeWorker(run.Worker)
	default:
		return false
	}
	return true
}

// lose is for a run whose lease has ended with no word from its worker.
func (a *attempts) lose(task *Task, cause dmutex.Cause) {
	a.workers.markAway(task.Run.Worker)
	why := "its worker ended without finishing it"
	if cause == dmutex.Expired {
		why = "its worker died or was cut off"
	}
	if !task.Run.Taken {
		a.withdraw(task)
		return
	}
	a.conclude(task, Finish{Outcome: api.OutcomeLost, Error: why})
}

// conclude records an attempt's end, frees its slot and locks, and moves the task on.
func (a *attempts) conclude(task *Task, f Finish) {
	run := task.Run
	if run.OutOfScope != "" && (run.Stop == "" || run.Stop != api.OutcomeCancelled && a.host.MeshVersion() >= 4) {
		f.Outcome, f.Error = api.OutcomeEscalate, run.OutOfScope
	} else if run.Stop != "" {
		f.Outcome, f.Error = run.Stop, run.StopWhy
	}
	task = a.tasks.change(task, func(next *Task) {
		next.editAttempt(func(last *Attempt) {
			last.Outcome, last.Error, last.EndedMilli = f.Outcome, f.Error, a.now.UnixMilli
			if f.Outcome != api.OutcomeDone {
				last.Stderr, last.Unsure = f.Stderr, f.Unsure
			}
			if len(f.Log) > 0 {
				last.Log = &Log{Text: f.Log}
			}
		})
		if next.Run = nil; f.Outcome == api.OutcomeDone {
			next.Result, next.Output = f.Result, run.Output
		}
	})
	_ = a.locks.EndLease(run.Lease) // it may be over already
	if worker := a.workers.get(run.Worker); worker != nil && a.match.load(worker) == worker.Terms.Slots-1 {
		a.workers.change(worker, func(next *Worker) { next.FreeSince = a.now.Elapsed })
	}
	if task.Trial == nil {
		a.figures.count(task, (a.now.Elapsed - run.Began).Milliseconds())
		if worker := a.workers.get(run.Worker); worker != nil {
			a.workers.judge(worker, task, f.Outcome)
		}
	}
	a.services.judge(task, f)
	a.queue.workersChanged()
	if f.Outcome != api.OutcomeDone {
		a.stopGang(task)
	}
	if !task.State.Ended() {
		a.life.moveOn(task, f.RetryAfter)
	}
}
