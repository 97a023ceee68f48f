package flow_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/state/tasks"
)

func TestDataFlowsBetweenSteps(t *testing.T) {
	m := start(t, `steps:
  plan:  {needs: a}
  fan:   {needs: b, after: plan, each: .steps.plan.items, when: '.item != 2', input: '{n: .item, limit: .board.limit}', board: limit}
  never: {needs: c, after: plan, when: '.input.items | length > 9'}
  none:  {needs: c, each: '[]'}
  text:  {needs: d, payload: "a commit\n"}
  sum:   {after: [fan, never, none, text], input: '"\(.steps.fan | map(.n)) \(.steps.never) \(.steps.none) \(.steps.text)."'}
`, `{"items": [3, 2, 12345678901234567890]}`, nil)
	m.is("done done done skipped done done done")
	m.hasRun(`a:{"items": [3, 2, 12345678901234567890]}`, "d:a commit\n", `b:{"limit":7,"n":3}`, `b:{"limit":7,"n":12345678901234567890}`,
		"g:[3,null,12345678901234567890] null [] a commit.")
}

func TestWhenSkipsItemsHoweverItReadsThem(t *testing.T) {
	for _, when := range []string{
		`.input.wanted[.item]`, `try (.item == "y") catch false`, `IN(.item; "y", "z")`, `. as $all | .input.wanted | has($all.item)`,
	} {
		m := start(t, `steps: {fan: {needs: a, each: '["x", "y"]', when: '`+when+`'}}`, `{"wanted": {"y": true}}`, nil)
		m.equal(when, m.show().Steps["fan"].Result, `[null,"y"]`)
	}
}

func TestResultsAreGatheredInTheItemsOrder(t *testing.T) {
	agents := map[string]agent{"a": func(payload string) (api.Outcome, string) {
		if payload == "first" {
			return hangs(payload)
		}
		return echoes(payload)
	}}
	m := start(t, `steps: {fan: {needs: a, each: .input}}`, `["first", "second"]`, agents)
	m.is("running running")
	agents["a"] = echoes
	m.settle()
	m.equal("result", m.show().Steps["fan"].Result, `["first","second"]`)
}

func TestAStepThatCannotBeMadeFailsWithItsCause(t *testing.T) {
	for step, cause := range map[string]string{
		`each: .input`:               "each must give a list",
		`each: '1, 2'`:               "one list",
		`input: '1 / "x"'`:           "input: cannot divide",
		`when: 'error("x")'`:         "when:",
		`lock: {jq: '7'}`:            "lock must give names",
		`lock: '../../\(1)'`:         "in no project",
		`input: 'repeat(1) | empty'`: "limit",
		fmt.Sprintf(`each: '[range(%d)]'`, limits.TasksPerAdd+1): "the limit is 10000",
		fmt.Sprintf(`input: '"x" * %d'`, limits.ValueBytes+1):    "the limit is 1048576",
		`each: '[range(9)]', input: '"x" * 1000000'`:             "8 MiB",
	} {
		m := start(t, "steps: {s: {needs: a, "+step+"}}", "", nil)
		m.is("failed dead")
		m.says(cause)
		m.hasRun()
		m.resume()
		m.is("failed dead")
	}
}

const order = `steps:
  reserve: {needs: a, payload: r, undo: {needs: u}}
  charge:  {needs: b, after: reserve, each: '["x", "y"]', undo: {needs: v, input: '"\(.item) \(.result) \(.steps.reserve)"'}}
  log:     {needs: e, after: charge, payload: l}
  ship:    {needs: c, after: log, payload: s, retries: 0}
  aside:   {needs: d, payload: a}
  mail:    {needs: f, after: ship, payload: m}
`

func TestFinishedStepsAreUndoneInReverse(t *testing.T) {
	agents := map[string]agent{"c": breaks, "d": hangs}
	m := start(t, order, "", agents)
	m.is("running done done done dead running blocked") // the independent branch goes on
	m.ran, agents["d"] = nil, echoes
	m.settle()
	m.is("undone undone undone done dead done blocked")
	m.hasRun("v:x x r", "v:y y r", "u:r")
	if err := m.Revive(m.deadLetters()[0]); !errors.Is(err, api.CodeConflict) {
		t.Fatalf("reviving a step whose forerunners are undone: %v", err)
	}

	agents["c"] = echoes
	m.resume()
	m.is("done done done done done done done")
	m.hasRun("a:r", "b:x", "b:y", "c:s", "f:m")
	m.equal("dead letters", fmt.Sprint(m.deadLetters()), "[]")
}

func TestAFailedUndoEndsTheFlowFailedUntilItIsRepaired(t *testing.T) {
	for _, byRevival := range []bool{false, true} {
		agents := map[string]agent{"c": breaks, "u": breaks}
		m := start(t, order, "", agents)
		m.is("failed done undone done dead done blocked")
		m.says("the undo of reserve failed")
		m.equal("dead letters", fmt.Sprint(len(m.deadLetters())), "2")
		m.ran, agents["u"] = nil, echoes
		if byRevival {
			m.check(m.Revive(m.deadLetters()[1]))
			m.settle()
		} else {
			m.resume()
		}
		m.is("undone undone undone done dead done blocked")
		m.hasRun("u:r")
	}
}

func TestAnUnknownOutcomeIsNeverUndone(t *testing.T) {
	agents := map[string]agent{"c": hangs}
	m := start(t, order, "", agents)
	m.ran = nil
	m.check(m.locks.EndLease(m.running[0].Lease))
	m.running = nil
	m.settle()
	m.is("failed done done done dead done blocked")
	m.says("whether step ship took effect is unknown")
	m.hasRun()
	agents["c"] = echoes
	m.resume()
	m.hasRun("c:s", "f:m")
}

func TestAFlowGoesOnWithoutOptionalSteps(t *testing.T) {
	agents := map[string]agent{"a": func(payload string) (api.Outcome, string) {
		if payload == "2" {
			return breaks(payload)
		}
		return echoes(payload)
	}}
	m := start(t, `steps:
  some:   {needs: a, each: '[1, 2]', optional: true}
  absent: {needs: nobody, optional: true, timeout: 1m}
  report: {needs: b, after: [some, absent], input: .steps}`, "", agents)
	m.pass(59 * time.Second)
	m.is("running dead ready blocked")
	m.pass(2 * time.Second)
	m.is("partial dead dead done")
	m.equal("missing", fmt.Sprint(m.show().Missing), "[some absent]")
	m.hasRun("a:1", "a:2", `b:{"absent":null,"some":[1,null]}`)
}

func TestCancellingStopsAFlowForGood(t *testing.T) {
	m := start(t, order, "", map[string]agent{"b": hangs})
	m.check(m.CancelFlow(m.flow))
	m.settle()
	m.is("cancelled done cancelled cancelled cancelled done cancelled")
	if err := m.Resume(m.flow); !errors.Is(err, api.CodeConflict) {
		t.Fatalf("resuming it: %v", err)
	}
}

func TestStepsAreKeptWhileTheirFlowCanBeResumed(t *testing.T) {
	agents := map[string]agent{"b": breaks}
	m := start(t, `steps: {one: {needs: a}, two: {needs: b, after: one}}`, "x", agents)
	m.pass(2 * limits.EndedTaskTime)
	m.ran, agents["b"] = nil, echoes
	m.resume()
	m.hasRun("b:x")
	for range 4 {
		m.pass(2 * limits.EndedTaskTime)
	}
	if _, err := m.Show(m.flow); !errors.Is(err, api.CodeNotFound) || m.Bytes() > 2000 {
		t.Fatalf("a flow that is done stays for good: %v, %d bytes", err, m.Bytes())
	}
}

func TestOneBudgetCoversTheFlow(t *testing.T) {
	m := start(t, `{budget: 10, steps: {fan: {needs: a, each: '[1, 2]', schema: {type: number}}}}`, "", map[string]agent{"a": hangs})
	m.check(m.spend(m.running[0], "6"))
	m.check(m.spend(m.running[1], "4"))
	if err := m.spend(m.running[1], "5"); !errors.Is(err, api.CodeDenied) {
		t.Fatalf("a spend past the flow's budget: %v", err)
	}
	m.equal("spent", m.show().Spent.String(), "15")
}

func TestBondsHoldBetweenSteps(t *testing.T) {
	m := start(t, `steps:
  one:   {needs: a, schema: {type: string}, apart: two}
  two:   {needs: b, after: one}
  three: {needs: c, after: one, with: one}`, "x", nil)
	m.is("running done ready done")
	m.says("no live worker would keep its bonds")
}

func TestALongFanOutTakesFewMoves(t *testing.T) {
	m := start(t, `steps: {fan: {needs: a, each: '[range(1000)]'}, sum: {needs: b, after: fan, input: '.steps.fan | add'}}`, "", nil)
	m.equal("sum", m.show().Steps["sum"].Result, "499500")
	if version := m.view(m.flow).Task.Composite.Version; version > 6 {
		t.Errorf("%d changes to the flow itself", version)
	}
	if !slices.Contains(m.topics, "flow.done") || strings.Count(fmt.Sprint(m.topics), "task.started") != 1001 {
		t.Errorf("events: %.300v", m.topics)
	}
}

func TestAResumedPartialFlowStaysHonest(t *testing.T) {
	agents := map[string]agent{"a": breaks}
	m := start(t, `steps: {extra: {needs: a, optional: true}, report: {needs: b, after: extra}}`, "", agents)
	drafts, err := tasks.CheckBatch([]api.NewTask{{Name: "other", Needs: []string{"nobody"}}, {After: []string{"other", string(m.flow)}}})
	m.check(err)
	ids, err := m.Add(tasks.Batch{Drafts: drafts}, tasks.Trace{})
	m.check(err)
	agents["a"] = echoes
	m.resume()
	m.is("partial done done") // the report was made without it
	later, err := m.Show(ids[1])
	m.check(err)
	m.equal("a task that also waits for another", string(later.State), "blocked")
}

func TestAFlowIsNotResumedOnResultsThatWereUndone(t *testing.T) {
	m := start(t, `steps:
  reserve: {needs: a, lock: stock, undo: {needs: u}}
  label:   {needs: b, after: reserve, input: .steps.reserve}
  ship:    {needs: c, after: label}`, "1", map[string]agent{"c": breaks})
	undo, err := m.Show(m.show().Steps["reserve"].Undo[0])
	m.check(err)
	m.equal("the undo's locks", fmt.Sprint(undo.Locks), "[stock]")
	m.ran = nil
	m.resume()
	m.is("undone undone done dead")
	m.says("cannot be resumed")
	m.hasRun()
}

func TestWorkThatMayHaveTakenEffectIsNotUndone(t *testing.T) {
	for _, leave := range []func(*mesh, *tasks.Finish){
		func(_ *mesh, f *tasks.Finish) { f.Unsure = true },
		func(m *mesh, f *tasks.Finish) {
			_, err := m.Add(tasks.Batch{Drafts: []tasks.Draft{{Spec: tasks.Spec{Needs: []string{"nobody"}}}}, Caller: tasks.Caller{Fence: f.Fence}}, tasks.Trace{})
			m.check(err)
		},
	} {
		m := start(t, order, "", map[string]agent{"c": hangs})
		finish := tasks.Finish{Task: m.running[0].ID, Fence: m.running[0].Fence, Outcome: api.OutcomeFatal}
		leave(m, &finish)
		m.check(m.Finish(finish))
		m.settle()
		m.is("failed done done done dead done blocked")
	}
}

func TestAComputedLockStaysInAProjectWhoseIDHasASlash(t *testing.T) {
	m := startWith(t, `steps: {none: {when: 'false'}}`, nil, nil)
	paths := map[string]string{"./": "files/acme/shop/src/**", ":/": "files/acme/shop/**"}
	m.submit(api.FlowRequest{File: `steps: {s: {needs: a, lock: '../\(1)'}}`, Paths: paths})
	m.is("done done")
	m.submit(api.FlowRequest{File: `steps: {s: {needs: a, lock: '../../\(1)'}}`, Paths: paths})
	m.is("failed dead")
	m.says("in no project")
}
