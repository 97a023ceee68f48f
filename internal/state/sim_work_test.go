package state

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"meshd/api"
	"meshd/internal/base/expr"
	"meshd/internal/base/limits"
	"meshd/internal/flow"
	"meshd/internal/flow/flowfile"
	"meshd/internal/state/tasks"
)

// This file stands in for the authors of tasks and flows, their homes, their workers and people.

func (s *simulator) someTask(fits func(*tasks.Task) bool) api.TaskID {
	if s.oneIn(12) {
		fits = anything
	}
	if task := among(s, s.is.tasks, fits); task != nil {
		return task.ID
	}
	s.aimless = true
	return "t0-0000"
}

// someAttempt is now and then one that is over, whose worker has not heard so.
func (s *simulator) someAttempt() (api.TaskID, tasks.Caller) {
	task := among(s, s.is.tasks, isAttempted)
	switch {
	case task == nil:
		s.aimless = true
		return s.someTask(anything), tasks.Caller{Fence: s.someFence()}
	case s.oneIn(4):
		return task.ID, tasks.Caller{Fence: oneOf(s, task.Attempts...).Fence}
	}
	return task.ID, oneOf(s, tasks.Caller{Fence: task.Run.Fence}, tasks.Caller{Fence: task.Run.Fence, Lease: task.Run.Lease})
}

func (s *simulator) someCaller() tasks.Caller {
	if s.oneIn(2) {
		return tasks.Caller{}
	}
	_, caller := s.someAttempt()
	return caller
}

func (s *simulator) someBudget() *api.Amount {
	return oneOf(s, nil, new(api.Amount(s.IntN(20))))
}

func (s *simulator) someCaps(choices ...string) []string { return strings.Fields(oneOf(s, choices...)) }

func (s *simulator) drawWorker() tasks.Terms {
	request := api.WorkerRequest{
		Lease: s.someLease(), Name: s.somePerson(), Caps: s.someCaps("a b", "a b", "a", "b"), Slots: 1 + s.IntN(3),
		Variant: oneOf(s, "", "", "", "v"), Drain: s.oneIn(12),
	}
	if s.is.version >= 4 {
		request.Has = gpus(api.Amount(s.IntN(4)))
	}
	return checked(tasks.CheckTerms(request))
}

func (s *simulator) drawTasks() addTasks {
	batch := make([]api.NewTask, oneOf(s, 1, 1, 2, 3))
	for i := range batch {
		other := string(s.someTask(oneOf(s, isOpen, anything)))
		if i > 0 && s.oneIn(2) {
			other = batch[s.IntN(i)].Name
		}
		task := api.NewTask{
			Name: fmt.Sprint("n", i), Needs: s.someCaps("", "a", "a", "b", "a b"), Fallback: s.someCaps("", "", "b", "human", "human a"),
			Priority: new(s.IntN(3) - 1), Retries: new(s.IntN(3)), TimeoutMillis: oneOf[int64](s, 0, 0, 4000), Budget: s.someBudget(),
			Locks: oneOf(s, nil, nil, s.someNames()),
		}
		if i == 0 {
			task.Key = oneOf(s, "", "", "", "nightly", "hourly")
		}
		switch s.IntN(10) {
		case 0, 1, 2:
			task.After = []string{other}
		case 3:
			task.With = []api.Bond{{Task: other, Cost: new(int64(3))}}
		case 4:
			task.Apart = []api.Bond{{Task: other}}
		}
		batch[i] = task
	}
	if s.newer() {
		s.addWorkloads(batch)
	}
	add := addTasks{Batch: tasks.Batch{Drafts: checked(tasks.CheckBatch(batch)), Caller: s.someCaller(), Salt: s.Uint64()}}
	if s.oneIn(4) {
		add.Rules = new(s.leader().tasks.Rules().Version)
	}
	return add
}

// drawBindings chooses blindly among what the leader offers, so that rivals meet.
func (s *simulator) drawBindings(together bool) (bindings []tasks.Binding) {
	situation := s.steady.tasks.Survey()
	if other := s.restarted.tasks.Survey(); !reflect.DeepEqual(situation, other) {
		s.violate(errSimDiverged, "the situation is %+v, and after a restore %+v", situation, other)
	}
	s.aimless = len(situation.Tasks) == 0
	for _, task := range situation.Tasks {
		start := tasks.Start{Task: task.ID, Worker: situation.Workers[oneOf(s, task.Choices...).Worker].Lease, Home: string(s.someNode())}
		if last := len(bindings) - 1; last >= 0 && (together && s.oneIn(2) || situation.Gang && (!together || !s.oneIn(8))) {
			bindings[last] = append(bindings[last], start)
		} else {
			bindings = append(bindings, tasks.Binding{start})
		}
	}
	return bindings
}

func (s *simulator) drawTake() tasks.Ask {
	ask := tasks.Ask{Lease: "none"}
	if offered := among(s, s.is.tasks, func(t *tasks.Task) bool { return t.Run != nil && !t.Run.Taken }); offered != nil {
		ask.Lease = offered.Run.Worker
	} else if worker := among(s, s.is.workers, anything); worker != nil {
		ask.Lease, s.aimless = worker.Terms.Lease, !worker.Away
	} else {
		s.aimless = true
	}
	if s.oneIn(4) {
		ask.One = new(s.requestID())
		return ask
	}
	return s.askForAll(ask.Lease)
}

func (s *simulator) drawBindAndTake() bindAndTake {
	command := bindAndTake{Home: s.someNode(), Bindings: s.drawBindings(s.oneIn(2))}
	for _, start := range slices.Concat(command.Bindings...) {
		if !s.oneIn(3) {
			command.Takes = append(command.Takes, carriedTake{envelope{Credential: s.someCredential()}, s.askForAll(start.Worker)})
		}
	}
	return command
}

func (s *simulator) askForAll(worker api.LeaseID) tasks.Ask {
	ask := tasks.Ask{Lease: worker}
	for _, task := range s.is.tasks {
		if task != nil && isAttempted(task) && task.Run.Worker == ask.Lease && !s.oneIn(8) {
			ask.Holding = append(ask.Holding, task.Run.Fence)
		}
	}
	slices.Sort(ask.Holding)
	return ask
}

// simResult passes a step's check.
const simResult = `{"ok":true}`

func (s *simulator) drawFinish() tasks.Finish {
	id, caller := s.someAttempt()
	finish := tasks.Finish{Task: id, Fence: caller.Fence, Outcome: api.OutcomeDone}
	if s.oneIn(3) {
		finish.Outcome = oneOf(s, api.OutcomeRetry, api.OutcomeRetry, api.OutcomeFatal, api.OutcomeFatal, api.OutcomeLater, api.OutcomeEscalate)
		finish.Error, finish.Unsure = "it broke", s.oneIn(8)
		if finish.Outcome == api.OutcomeLater && s.newer() {
			finish.RetryAfter, finish.Log = 2*time.Second, []byte("429")
		}
	} else {
		finish.Result = []byte(oneOf(s, simResult, simResult, simResult, `{"ok":false,"issues":["too long"]}`, "text"))
	}
	return finish
}

func (s *simulator) drawQuestion() tasks.NewQuestion {
	request := api.AskRequest{Text: "Shall I?", Options: oneOf(s, nil, []string{"yes", "no"}), Key: oneOf(s, "", "shall"), Caller: api.Caller(s.someCaller())}
	request.QuestionTerms = oneOf(s, api.QuestionTerms{}, api.QuestionTerms{Default: "no"}, api.QuestionTerms{OnTimeout: api.SilenceEscalates})
	request.DeadlineMillis = oneOf[int64](s, 0, 2000)
	question := checked(tasks.CheckQuestion(request))
	question.Salt = s.Uint64()
	return question
}

func (s *simulator) drawAnswer() tasks.Reply {
	reply := tasks.Reply{Question: s.someTask(isAsking), Answer: tasks.Answer{By: s.somePerson(), Answer: simResult}}
	if task := s.is.task(reply.Question); task != nil && task.Question != nil && len(task.Question.Options) > 0 {
		reply.Answer.Answer = oneOf(s, task.Question.Options[0], oneOf(s, task.Question.Options...))
	}
	if reply.Answer.Answer == string(api.ActionRevise) {
		reply.Answer.Reason = "shorter"
	}
	if reply.Answer.Answer == string(api.ActionCorrect) {
		reply.Answer.Correction = simResult
	}
	return reply
}

var simFlows = []string{
	`steps: {one: {needs: a, retries: 0, undo: {needs: a, retries: 0}}, two: {needs: b, after: one, retries: 0, lock: x}}`,
	`steps: {extra: {needs: a, optional: true, retries: 0, timeout: 5s}, last: {needs: a, after: extra, budget: 4}}`,
	`steps: {only: {needs: a, optional: true, retries: 0}}`,
	`steps: {write: {needs: a, lock: [y], retries: 1, fallback: human, check: {needs: b, repairs: 1}, undo: {needs: a}}, send: {needs: a, after: write, retries: 0}}`,
	`steps: {deploy: {needs: a, retries: 0, risk: {impact: high, reversible: false}, ask: {deadline: 30s, on_timeout: escalate}}}`,
	`steps: {draft: {needs: a, review: true, schema: {type: object}, undo: {needs: b}}, beside: {needs: b, retries: 0}}`,
	`steps: {fan: {needs: a, each: '[1,2,3]', retries: 0, undo: {needs: a}}, join: {needs: b, after: fan}}`,
}

// simPlans has those of simFlows first.
var simPlans = sync.OnceValue(func() (plans []tasks.Plan) {
	for _, file := range simFlows {
		plans = append(plans, tasks.Plan{File: file})
	}
	return append(plans, newerPlans()...)
})

var simDefinitions = sync.OnceValue(func() map[string]*flowfile.Definition {
	byFile := map[string]*flowfile.Definition{}
	for _, plan := range simPlans() {
		byFile[plan.File] = checked(flow.Read("flow", &plan))
	}
	return byFile
})

func (s *simulator) drawFlow() tasks.NewFlow {
	spec, plans := checked(tasks.CheckSpec(api.NewTask{Name: "flow", Key: oneOf(s, "", "", "", "nightly"), Budget: s.someBudget()})), simPlans()[:len(simFlows)]
	if s.newer() {
		plans = simPlans()[len(simFlows):]
	}
	return tasks.NewFlow{Spec: spec, Plan: oneOf(s, plans...), Caller: s.someCaller(), Salt: s.Uint64()}
}

func (s *simulator) movesDue() []api.TaskID {
	due, _ := s.leader().tasks.AwaitingMove(func(api.TaskID) bool { return true }, movesAtOnce)
	return due
}

var simExpressions = expr.NewRunner()

// drawMove makes the move that a flow's home would.
func (s *simulator) drawMove() tasks.Move {
	due := s.movesDue()
	if len(due) == 0 {
		s.aimless = true
		return tasks.Move{Task: "t0-0000"}
	}
	view := checked(s.leader().tasks.FlowView(tasks.FlowViewQuery{Task: oneOf(s, due...)}))
	for {
		began := time.Now()
		move := checked(flow.Next(context.Background(), simDefinitions()[view.Plan.File], &view, flow.Mesh{
			Expressions: simExpressions,
			BoardValue:  func(string) ([]byte, error) { return nil, nil },
			Route:       func(*tasks.Spec) (tasks.Route, error) { return tasks.Route{}, nil },
		}))
		// A slow move is cut short, and then a busy machine would change the run.
		if time.Since(began) <= limits.HomeSilence {
			move.Salt = s.Uint64()
			return move
		}
	}
}
