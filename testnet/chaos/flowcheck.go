package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"meshd/api"
	"meshd/testnet/taskcheck"
)

var (
	errWrongEnd   = errors.New("an acknowledged flow did not end as it should")
	errNotOnce    = errors.New("a step or an undo did not have exactly one task")
	errOutOfTurn  = errors.New("a step or an undo began before the one ahead of it had ended")
	errWrongInput = errors.New("a task was not given the accepted results, in order")
	errStepLock   = errors.New("two steps held one lock between their work and their last check")
)

// dueJob is a job that a flow must run, and the jobs whose results it must be given.
type dueJob struct {
	name  string
	given []string
}

// phases is the model of flowFile: the jobs of one phase all end before the next begins.
func (p flowPlan) phases() [][]dueJob {
	var fan, undoFan []dueJob
	var items []string
	for i := range p.Items {
		item := fmt.Sprint("fan ", i)
		items, fan, undoFan = append(items, item), append(fan, dueJob{item, []string{"first"}}), append(undoFan, dueJob{"undo " + item, []string{item}})
	}
	one := func(name string, given ...string) []dueJob { return []dueJob{{name, given}} }
	phases := [][]dueJob{
		one("first"), fan, one("draft", items...),
		one("check draft", "draft"), one("repair", "draft"), one("check repair", "repair"), one("last", "repair"),
	}
	if p.Doomed {
		phases = append(phases, one("undo draft", "repair"), undoFan, one("undo first", "first"))
	}
	return phases
}

// flowRecord is all that was seen of one flow.
type flowRecord struct {
	plan  flowPlan
	id    api.TaskID           // empty unless its start was acknowledged
	runs  map[string][]flowRun // by job
	ends  []api.Flow
	tasks map[api.TaskID]api.Task
}

func (f *flowsWorkload) check() (refused error) {
	var seen taskcheck.History
	byName := map[string]*flowRecord{}
	for _, e := range f.events {
		if plan := e.Op.Plan; plan != nil {
			byName[plan.Name] = &flowRecord{plan: *plan, id: e.Op.Started, runs: map[string][]flowRun{}, tasks: map[api.TaskID]api.Task{}}
		}
	}
	for _, e := range f.events {
		if refused == nil && !e.Outcome.expected() {
			refused = fmt.Errorf("a call of client %d was refused: %s", e.Worker, e.Error)
		}
		seen.Finishes = append(seen.Finishes, e.Op.Finishes...)
		if run := e.Op.Run; run != nil {
			r := byName[run.Job.Plan.Name]
			seen.Runs, r.runs[run.Job.Name] = append(seen.Runs, run.Run), append(r.runs[run.Job.Name], *run)
		}
		if e.Op.Ended != nil {
			r := byName[e.Op.Ended.Name]
			r.ends = append(r.ends, *e.Op.Ended)
			for _, task := range e.Op.Tasks {
				if r.tasks[task.ID] = task; !r.plan.Doomed || task.Name != "last" {
					seen.Ended = append(seen.Ended, task)
				}
			}
		}
	}
	flows := slices.SortedFunc(maps.Values(byName), func(a, b *flowRecord) int { return cmp.Compare(a.plan.Name, b.plan.Name) })
	all := []error{refused, seen.Check(), checkStepLocks(flows)}
	for _, judge := range []func(*flowRecord) error{(*flowRecord).checkEnd, (*flowRecord).checkOnce, (*flowRecord).checkOrder, (*flowRecord).checkInputs} {
		all = append(all, firstFailure(flows, judge))
	}
	return errors.Join(all...)
}

func firstFailure(flows []*flowRecord, judge func(*flowRecord) error) error {
	for _, r := range flows {
		if r.id == "" { // nobody waited for it, so it may be half done
			continue
		}
		if err := judge(r); err != nil {
			return fmt.Errorf("flow %s (%s): %w", r.plan.Name, r.id, err)
		}
	}
	return nil
}

func (r *flowRecord) checkEnd() error {
	want := api.FlowDone
	if r.plan.Doomed {
		want = api.FlowUndone
	}
	if len(r.ends) == 0 {
		return fmt.Errorf("%w: it was never seen to end", errWrongEnd)
	}
	for _, end := range r.ends {
		if end.State != want {
			return fmt.Errorf("%w: it is %s, not %s: %s", errWrongEnd, end.State, want, end.Why)
		}
	}
	return nil
}

// checkOnce leaves it to taskcheck that each task has one accepted result, and no attempt after it.
func (r *flowRecord) checkOnce() error {
	undue := maps.Clone(r.runs)
	for _, job := range slices.Concat(r.plan.phases()...) {
		tasks := map[api.TaskID]bool{}
		for _, run := range r.runs[job.name] {
			tasks[run.Task] = true
		}
		if delete(undue, job.name); len(tasks) != 1 {
			return fmt.Errorf("%w: %q had %v", errNotOnce, job.name, slices.Sorted(maps.Keys(tasks)))
		}
	}
	if len(undue) > 0 {
		return fmt.Errorf("%w: %q should not have run", errNotOnce, slices.Sorted(maps.Keys(undue)))
	}
	return nil
}

// final is the attempt that ended a job, or the zero flowRun.
func (r *flowRecord) final(job string) (last flowRun) {
	for _, run := range r.runs[job] {
		if run.Number > last.Number {
			last = run
		}
	}
	return last
}

func (r *flowRecord) checkOrder() error {
	var ahead flowRun // of the earlier phases, the attempt that ended last
	for _, phase := range r.plan.phases() {
		latest := ahead
		for _, job := range phase {
			for _, run := range r.runs[job.name] {
				if run.Start < ahead.End {
					return fmt.Errorf("%w: %q, %v, and %q, %v", errOutOfTurn, job.name, run.Run, ahead.Job.Name, ahead.Run)
				}
			}
			if final := r.final(job.name); final.End > latest.End {
				latest = final
			}
		}
		ahead = latest
	}
	return nil
}

func (r *flowRecord) checkInputs() error {
	if len(r.ends) == 0 { // its results were never read
		return nil
	}
	for _, job := range slices.Concat(r.plan.phases()...) {
		var want []string
		for _, source := range job.given {
			want = append(want, r.tasks[r.final(source).Task].Result)
		}
		for _, run := range r.runs[job.name] {
			if !slices.Equal(run.Job.Given, want) {
				return fmt.Errorf("%w: %q got %q, not %q", errWrongInput, job.name, run.Job.Given, want)
			}
		}
	}
	return nil
}

// checkStepLocks takes each checked step as one hold, gaps between its tasks included.
func checkStepLocks(flows []*flowRecord) error {
	type hold struct {
		flow       string
		start, end taskcheck.Moment
	}
	var holds [flowLocks][]hold
	for _, r := range flows {
		live := slices.Concat(r.runs["draft"], r.runs["check draft"], r.runs["repair"], r.runs["check repair"])
		if live = slices.DeleteFunc(live, func(run flowRun) bool { return run.End < run.Start }); len(live) == 0 {
			continue
		}
		h := hold{r.plan.Name, live[0].Start, live[0].End}
		for _, run := range live {
			h.start, h.end = min(h.start, run.Start), max(h.end, run.End)
		}
		for _, other := range holds[r.plan.Lock] {
			if h.start < other.end && other.start < h.end {
				return fmt.Errorf("%w: %+v and %+v", errStepLock, h, other)
			}
		}
		holds[r.plan.Lock] = append(holds[r.plan.Lock], h)
	}
	return nil
}
