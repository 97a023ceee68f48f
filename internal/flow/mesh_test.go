package flow_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/dmutex"
	"meshd/internal/base/codec"
	"meshd/internal/base/expr"
	"meshd/internal/base/meshversion"
	"meshd/internal/flow"
	"meshd/internal/state/access"
	"meshd/internal/state/tasks"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// agent answers an attempt. The outcome "" leaves it running.
type agent func(payload string) (api.Outcome, string)

func prints(result string) agent {
	return func(string) (api.Outcome, string) { return api.OutcomeDone, result }
}

func echoes(payload string) (api.Outcome, string) { return api.OutcomeDone, payload }
func breaks(string) (api.Outcome, string)         { return api.OutcomeFatal, "" }
func hangs(string) (api.Outcome, string)          { return "", "" }

// mesh is a task table with a home and one worker, which has every capability but "nobody".
type mesh struct {
	*tasks.Table

	t       failer
	version meshversion.Version // zero for the newest
	token   *access.Token       // nil for the root
	locks   *dmutex.Table
	now     dmutex.Now
	worker  api.LeaseID
	agents  map[string]agent // by capability; the default echoes
	board   map[string]string
	running []api.Assignment
	ran     []string // each "capability:payload"
	topics  []string
	flow    api.TaskID
}

func (m *mesh) Announce(topic string, _ tasks.Event) { m.topics = append(m.topics, topic) }
func (m *mesh) Actor() access.Actor                  { return access.Actor{Token: m.token} }
func (m *mesh) Token(access.Serial) *access.Token    { return m.token }
func (m *mesh) MeshVersion() meshversion.Version     { return cmp.Or(m.version, meshversion.Newest) }
func (m *mesh) NodeName(id string) string            { return id }

func (m *mesh) check(err error) {
	m.t.Helper()
	if m.absorb(); err != nil {
		m.t.Fatalf("%v", err)
	}
}

func (m *mesh) absorb() {
	for changes := m.locks.TakeChanges(); len(changes) > 0; changes = m.locks.TakeChanges() {
		for _, change := range changes {
			m.Absorb(change)
		}
	}
}

func (m *mesh) advance(by time.Duration) {
	m.now = dmutex.Now{Elapsed: m.now.Elapsed + by, UnixMilli: m.now.UnixMilli + by.Milliseconds()}
	m.locks.Advance(m.now)
	m.SetTime(m.now)
	m.absorb()
	m.Advance(m.absorb)
}

func (m *mesh) pass(d time.Duration) {
	m.advance(d)
	m.settle()
}

func start(t failer, file, input string, agents map[string]agent) *mesh {
	t.Helper()
	m := &mesh{t: t, locks: dmutex.New(dmutex.Counters{}), agents: agents, board: map[string]string{"limit": "7"}}
	m.Table = tasks.New(m.locks, m)
	m.advance(time.Second)
	m.hire()
	plan := tasks.Plan{File: file, Paths: []tasks.Label{{Key: "./", Value: "files/p/src/**"}}}
	definition, err := flow.Read("flow", &plan)
	m.check(err)
	m.flow, err = m.StartFlow(tasks.NewFlow{Spec: tasks.Spec{Payload: []byte(input), Budget: definition.Budget}, Plan: plan}, tasks.Trace{})
	m.check(err)
	m.settle()
	return m
}

func (m *mesh) hire() {
	lease, err := m.locks.NewLease("worker", 10_000*time.Hour, "", 0)
	m.check(err)
	caps := strings.Split("abcdefguv", "")
	m.check(m.Register(tasks.Terms{Lease: lease, Name: "worker", Slots: 100, Caps: caps}, "node"))
	m.worker, m.running = lease, nil
}

// restore goes on from what a snapshot would keep.
func (m *mesh) restore() {
	marks, records := m.Image()
	var saved []tasks.Record
	m.check(codec.Unmarshal(codec.MustMarshal(slices.Collect(records)), &saved))
	var err error
	m.Table, err = tasks.FromImage(m.locks, m, m.now, marks, saved)
	m.check(err)
}

func (m *mesh) view(id api.TaskID) (view tasks.FlowView) {
	read, err := m.FlowView(tasks.FlowViewQuery{Task: id})
	m.check(err)
	m.check(codec.Unmarshal(codec.MustMarshal(read), &view))
	return view
}

var expressions = expr.NewRunner()

func (m *mesh) makeMoves() bool {
	ids, _ := m.AwaitingMove(func(api.TaskID) bool { return true }, 1000)
	for _, id := range ids {
		view := m.view(id)
		definition, err := flow.Read("flow", view.Plan)
		m.check(err)
		move, err := flow.Next(context.Background(), definition, &view, flow.Mesh{
			Expressions: expressions,
			BoardValue:  func(key string) ([]byte, error) { return []byte(m.board[key]), nil },
			Route:       func(*tasks.Spec) (tasks.Route, error) { return tasks.Route{Needs: []string{"g"}}, nil },
		})
		m.check(err)
		for range 2 { // as when two homes act
			var logged tasks.Move
			m.check(codec.Unmarshal(codec.MustMarshal(move), &logged))
			m.check(m.Move(logged))
		}
	}
	return len(ids) > 0
}

func (m *mesh) work() (progress bool) {
	var binding tasks.Binding
	situation := m.Survey()
	for i, task := range situation.Tasks {
		if binding = append(binding, tasks.Start{Task: task.ID, Worker: m.worker}); !situation.Gang || i == len(situation.Tasks)-1 {
			m.Grant(binding)
			m.absorb()
			binding = nil
		}
	}
	ask := tasks.Ask{Lease: m.worker}
	for _, held := range m.running {
		ask.Holding = append(ask.Holding, held.Fence)
	}
	slices.Sort(ask.Holding)
	reply, err := m.Take(ask, "node")
	m.check(err)
	for _, attempt := range reply.Start {
		m.ran, m.running = append(m.ran, attempt.Needs[0]+":"+attempt.Payload), append(m.running, attempt)
	}
	m.running = slices.DeleteFunc(m.running, func(attempt api.Assignment) bool {
		answer := m.agents[attempt.Needs[0]]
		if answer == nil {
			answer = echoes
		}
		outcome, result := answer(attempt.Payload)
		if outcome != "" {
			m.advance(time.Millisecond)
			_ = m.Finish(tasks.Finish{Task: attempt.ID, Fence: attempt.Fence, Outcome: outcome, Result: []byte(result), Error: fmt.Sprintf("%.1000s", result)}) // it may have been stopped
			m.absorb()
			progress = true
		}
		return outcome != ""
	})
	return progress
}

// settle runs until only time or a person could change anything.
func (m *mesh) settle() {
	m.t.Helper()
	idle := 0
	for range 10_000 {
		if moved := m.makeMoves(); m.work() || moved {
			idle = 0
		} else if idle++; idle == 2 { // the first may only have shown that the worker is back
			return
		}
	}
	m.t.Fatalf("the flow never settles")
}

func (m *mesh) show() api.Flow {
	view := m.view(m.flow)
	definition, err := flow.Read("flow", view.Plan)
	m.check(err)
	return flow.Describe(definition, &view, false)
}

func (m *mesh) equal(what string, got, want string) {
	m.t.Helper()
	if got != want {
		m.t.Fatalf("%s:\n got %s\nwant %s\n%+v", what, got, want, m.show())
	}
}

// is wants the flow's state, and then each step's in order.
func (m *mesh) is(want string) {
	m.t.Helper()
	shown := m.show()
	states := []string{string(shown.State)}
	for _, name := range shown.Order {
		states = append(states, string(shown.Steps[name].State))
	}
	m.equal("states", strings.Join(states, " "), want)
}

// hasRun wants all the attempts since it was last called.
func (m *mesh) hasRun(want ...string) {
	m.t.Helper()
	m.equal("attempts", strings.Join(m.ran, " | "), strings.Join(want, " | "))
	m.ran = nil
}

func (m *mesh) says(part string) {
	m.t.Helper()
	if shown := fmt.Sprintf("%+v", m.show()); !strings.Contains(shown, part) {
		m.t.Fatalf("want %q in %s", part, shown)
	}
}

func (m *mesh) resume() {
	m.t.Helper()
	m.check(m.Resume(m.flow))
	m.settle()
}

func (m *mesh) question() api.Question {
	m.t.Helper()
	inbox := m.Inbox(access.Actor{}, "")
	m.equal("open questions", fmt.Sprint(len(inbox)), "1")
	return inbox[0]
}

func (m *mesh) answer(by, answer, correction string) error {
	m.t.Helper()
	_, err := m.Answer(tasks.Reply{Question: m.question().ID, Answer: tasks.Answer{By: by, Answer: answer, Correction: correction, Reason: cmp.Or(correction, "why")}})
	m.settle()
	return err
}

func (m *mesh) deadLetters() (ids []api.TaskID) {
	page, err := m.List(access.Actor{}, tasks.Listing{DeadLetters: true, Limit: 1000})
	m.check(err)
	for _, task := range page.Tasks {
		ids = append(ids, task.ID)
	}
	return ids
}

func (m *mesh) spend(by api.Assignment, amount string) error {
	parsed, err := api.ParseAmount(amount)
	m.check(err)
	_, err = m.Spend(tasks.Spend{Task: by.ID, Caller: tasks.Caller{Fence: by.Fence}, Amount: parsed})
	return err
}
