package flow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/flow"
	"meshd/internal/state/tasks"
)

// startWith starts a flow that has others within it.
func startWith(t failer, file string, flows map[string]string, agents map[string]agent) *mesh {
	t.Helper()
	m := start(t, `steps: {none: {when: 'false'}}`, "", agents)
	m.submit(api.FlowRequest{File: file, Flows: flows})
	return m
}

func (m *mesh) submit(request api.FlowRequest) {
	m.t.Helper()
	plan, definition, err := flow.Admit(request)
	m.check(err)
	m.flow, err = m.StartFlow(tasks.NewFlow{Spec: tasks.Spec{Payload: []byte("in"), Budget: definition.Budget}, Plan: plan}, tasks.Trace{})
	m.check(err)
	m.settle()
}

var trip = map[string]string{
	"sub/trip.yaml":  `steps: {book: {needs: a, undo: {needs: u, input: '"cancel " + .input'}}, hotel: {flow: hotel.yaml, after: book}}`,
	"sub/hotel.yaml": `steps: {room: {needs: b, retries: 0, undo: {needs: v, retries: 0}}}`,
}

const tripAndPay = `steps: {trip: {flow: sub/trip.yaml, payload: Rome}, pay: {needs: c, retries: 0, after: trip, input: .steps.trip.hotel.room}}`

func TestUndoPassesThroughAFlowWithinAFlow(t *testing.T) {
	m := startWith(t, tripAndPay, trip, map[string]agent{"c": breaks, "v": breaks})
	m.hasRun("a:Rome", "b:Rome", "c:Rome", "v:Rome")
	m.is("failed done dead")
	delete(m.agents, "v")
	m.restore()
	m.resume()
	m.hasRun("v:Rome", "u:cancel Rome")
	m.is("undone undone dead")
	delete(m.agents, "c")
	m.resume()
	m.hasRun("a:Rome", "b:Rome", "c:Rome")
	m.is("done done done")
}

func TestAFlowWithinAFlowUndoesItselfAndThenWhatCameBefore(t *testing.T) {
	m := startWith(t, `steps: {first: {needs: d, undo: {needs: e}}, trip: {flow: sub/trip.yaml, after: first}}`, trip, map[string]agent{"b": breaks})
	m.hasRun("d:in", "a:in", "b:in", "u:cancel in", "e:in")
	m.is("undone undone dead")
}

func TestResumingNeverRepeatsAnInnerStepThatHasNoUndo(t *testing.T) {
	inner := map[string]string{"i.yaml": `steps: {mail: {needs: a}, book: {needs: b, after: mail, undo: {needs: u}}}`}
	m := startWith(t, `steps: {inner: {flow: i.yaml}, pay: {needs: c, after: inner}}`, inner, map[string]agent{"c": breaks})
	m.hasRun("a:in", "b:in", "c:in", "u:in")
	m.resume()
	m.hasRun()
	m.says("repeat steps that have no undo")
}

func TestCancelAndADeadLettersRetryPassThrough(t *testing.T) {
	flows := map[string]string{"i.yaml": `steps: {one: {needs: a}, two: {needs: b, after: one}}`}
	m := startWith(t, `steps: {inner: {flow: i.yaml}}`, flows, map[string]agent{"a": breaks, "b": hangs})
	m.is("failed dead")
	delete(m.agents, "a")
	m.check(m.Revive(m.deadLetters()[0]))
	m.settle()
	m.is("running running")
	m.check(m.CancelFlow(m.flow))
	task, err := m.Show(m.running[0].ID)
	m.check(err)
	m.equal("the inner step", string(task.State), "cancelled")
}

func TestAFlowThatRanOutOfBudgetResumesWithMoreAndRepeatsNoStep(t *testing.T) {
	flows := map[string]string{"i.yaml": `steps: {one: {needs: a, undo: {needs: u}}, two: {needs: b, after: one}}`}
	m := startWith(t, `{budget: 10, steps: {first: {needs: c, undo: {needs: u}}, inner: {flow: i.yaml, after: first}}}`, flows, map[string]agent{"b": hangs})
	if err := m.spend(m.running[0], "11"); api.CodeOf(err) != api.CodeDenied {
		t.Fatal(err)
	}
	m.agents["b"] = breaks
	m.settle()
	m.hasRun("c:in", "a:in", "b:in")
	m.says("ran out of budget")
	if err := m.RaiseBudget(tasks.NewBudget{Flow: m.flow, Budget: 11 * api.Unit}); api.CodeOf(err) != api.CodeInvalid {
		t.Fatal(err)
	}
	m.check(m.RaiseBudget(tasks.NewBudget{Flow: m.flow, Budget: 30 * api.Unit}))
	m.agents["b"] = hangs
	m.resume()
	m.check(m.spend(m.running[0], "19"))
	delete(m.agents, "b")
	m.settle()
	m.hasRun("b:in")
	m.is("done done done")
}

func TestAtOnceBoundsAFanOutAndItsResumption(t *testing.T) {
	m := startWith(t, `steps: {fan: {needs: a, each: '[range(5)]', when: .item != 1, at_once: 2}}`, nil, map[string]agent{"a": hangs})
	m.hasRun("a:0", "a:2")
	m.agents["a"] = func(item string) (api.Outcome, string) {
		return map[string]api.Outcome{"2": api.OutcomeFatal}[item], ""
	}
	m.settle()
	m.hasRun("a:3")
	m.agents["a"] = breaks
	m.settle()
	m.agents["a"] = hangs
	m.resume()
	m.hasRun("a:4", "a:0", "a:2")
}

func TestAWaitMissesNoEventSinceItsFlowBegan(t *testing.T) {
	const file = `steps: {build: {needs: a}, go: {after: build, wait: {event: go, timeout: 1h}}, ship: {needs: b, after: go, input: .steps.go}}`
	early := startWith(t, file, nil, map[string]agent{"a": hangs})
	early.Hear("go", []byte("first"))
	early.Hear("go", []byte("second"))
	early.restore()
	delete(early.agents, "a")
	early.settle()
	early.hasRun("a:in", "b:first")

	late := startWith(t, file, nil, nil)
	late.Hear("other", nil)
	late.pass(time.Hour - time.Second)
	late.says("It waits for an event")
	late.pass(time.Second)
	late.says("no event go came within 1h")
	late.resume()
	late.Hear("go", []byte("at last"))
	late.settle()
	late.hasRun("a:in", "b:at last")
}

func TestAReviewerCanSendAResultBackOnlySoOften(t *testing.T) {
	m := startWith(t, `steps: {write: {needs: a, review: true}}`, nil, map[string]agent{"a": prints("draft")})
	m.hasRun("a:in")
	for range limits.Revisions {
		m.check(m.answer("ann", "revise", ""))
		m.hasRun(`a:{"input":"in","issues":["why"],"result":"draft"}`)
	}
	if err := m.answer("ann", "revise", ""); api.CodeOf(err) != api.CodeInvalid {
		t.Fatal(err)
	}
	m.check(m.answer("ann", "approve", ""))
	m.is("done done")
}

func TestWhatIsBuiltOnADegradedResultIsDegraded(t *testing.T) {
	failsOne := func(item string) (api.Outcome, string) {
		if item == "1" {
			return api.OutcomeFatal, ""
		}
		return api.OutcomeDone, item
	}
	for _, source := range []string{`{needs: nobody, fallback: b}`, `{needs: a, each: '[0,1]', optional: true}`} {
		flows := map[string]string{"i.yaml": `steps: {deep: {needs: c, schema: {type: string}}}`}
		m := startWith(t, `steps: {source: `+source+`, apart: {needs: c}, next: {flow: i.yaml, after: source}, last: {needs: c, after: next}}`, flows, map[string]agent{"a": failsOne, "c": prints(`"x"`)})
		m.pass(time.Minute)
		shown := m.show()
		last, err := m.Show(shown.Steps["last"].Tasks[0])
		m.check(err)
		whole, err := m.Show(m.flow)
		m.check(err)
		m.equal("degraded", fmt.Sprint(shown.Steps["source"].Degraded, shown.Steps["apart"].Degraded, shown.Steps["next"].Degraded, last.Degraded, shown.Degraded, whole.Degraded),
			"true false true true true true")
	}
}

// leave ends the running attempts, each with some files in its result, and returns the names of those that they were given.
func (m *mesh) leave(names ...string) (given []string) {
	hash := api.Hash(strings.Repeat("a", 64))
	m.check(m.StoreFile(tasks.Upload{Hash: hash}))
	for _, a := range m.running {
		var files []api.File
		for _, name := range names {
			files = append(files, api.File{Name: name, Hash: hash})
		}
		m.check(m.AttachOutput(tasks.Output{Task: a.ID, Caller: tasks.Caller{Fence: a.Fence}, Files: files}))
		m.check(m.Finish(tasks.Finish{Task: a.ID, Fence: a.Fence, Outcome: api.OutcomeDone, Result: []byte("{}")}))
		given = append(given, namesOf(a.Attach))
	}
	m.running = nil
	m.settle()
	return given
}

func namesOf(files []api.File) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	return strings.Join(names, " ")
}

func TestFilesGoFromStepToStep(t *testing.T) {
	m := startWith(t, `steps:
  split: {needs: a}
  read: {needs: a, after: split, each: '[.files[] | select(endswith(".txt"))]', schema: {type: object}}
  inner: {flow: i.yaml, after: read}`, map[string]string{"i.yaml": `steps: {join: {needs: a}}`}, map[string]agent{"a": hangs})
	m.leave("1.txt", "2.txt", "prompt")
	m.equal("the items' files", strings.Join(m.leave("note"), " | "), "split/1.txt split/prompt | split/2.txt split/prompt")
	m.equal("the inner step's files", m.leave("report")[0], "read/0/note read/1/note")
	whole, err := m.Show(m.flow)
	m.check(err)
	m.equal("the flow's files", namesOf(whole.Files), "inner/join/report")
}

func TestAGangInAFlowFailsAndResumesAsOne(t *testing.T) {
	m := startWith(t, `steps: {one: {needs: a, gang: g, input: '.input | error'}, two: {needs: b, gang: g}}`, nil, nil)
	m.hasRun()
	m.is("failed dead dead")

	m = startWith(t, `steps: {one: {needs: a, gang: g}, two: {needs: b, gang: g}}`, nil, map[string]agent{"a": breaks})
	m.is("failed dead dead")
	delete(m.agents, "a")
	m.ran = nil
	m.resume()
	slices.Sort(m.ran)
	m.hasRun("a:in", "b:in")
	m.is("done done done")
}

func TestAtOnceBoundsTheResumptionOfItemsThatHaveStepsOfTheirOwn(t *testing.T) {
	flows := map[string]string{"outer.yaml": `steps: {s: {flow: inner.yaml}}`, "inner.yaml": `steps: {s: {needs: a}}`}
	for step, files := range map[string]map[string]string{`needs: a, schema: {type: number}`: nil, `flow: outer.yaml`: flows} {
		for _, again := range []func(*mesh){(*mesh).resume, func(m *mesh) {
			for _, id := range m.deadLetters() {
				m.check(m.Revive(id))
			}
			m.settle()
		}} {
			m := startWith(t, `steps: {fan: {each: '[range(3)]', at_once: 1, `+step+`}}`, files, map[string]agent{"a": breaks})
			m.hasRun("a:0", "a:1", "a:2")
			m.agents["a"] = hangs
			again(m)
			m.hasRun("a:0")
			m.restore()
			delete(m.agents, "a")
			m.settle()
			m.is("done done")
		}
	}
}
