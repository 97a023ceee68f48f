package dashboard

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"meshd/api"
)

func TestEmptyViewsSayWhatToType(t *testing.T) {
	p := newPage(t, 1)
	p.signIn()
	p.sees(".empty code", "meshd invite")
	for view, command := range map[string]string{
		"locks": "lock", "tasks": "task add", "workers": "work", "flows": "flow run", "traces": "task add",
		"solves": "solve", "board": "board put", "inbox": "ask",
	} {
		p.visit(view)
		p.sees(".empty code", "meshd "+command+" ")
	}
	p.visit("events") // never empty, since the node has joined
	p.filter("zzz")
	p.sees(".empty code", "meshd emit")

	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		p.check(err)
		backgrounds[eval[string](p, "getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark look alike: %v", backgrounds)
	}
}

// markup would add an element if it were taken for HTML, and hostile is also too long for a phone.
const markup = `<img src=x class=hit onerror=alert(1)>`

var hostile = markup + strings.Repeat("W", 120)

func TestEveryViewShowsHostileTextAsTextOnAPhone(t *testing.T) {
	p := newPage(t, 3)
	p.start(p.Command("work", "--as", hostile, "--cap", "echo", "--", "cat"))
	p.start(p.Command("work", "--as", "broken", "--cap", "fail", "--", "sh", "-c", "cat >&2; exit 65"))
	p.start(p.Command("lock", "deploy", "--as", hostile, "--reason", hostile, "--", "sleep", "600"))
	dead := p.meshd("task", "add", hostile, "--needs", "fail", "--key", hostile)
	flowFile := p.file("flow.yaml", "steps:\n  first: {needs: [echo], input: .input}\n  second: {needs: [echo], after: [first], input: .input, review: true}\n")
	flow := p.meshd("flow", "run", flowFile, hostile, "--detach")
	p.meshd("ask", hostile, "--option", hostile, "--option", "no", "--detach")
	p.meshd("board", "put", hostile, hostile)
	p.meshd("solve", p.file(markup+".col", "p edge 3 3\ne 1 2\ne 2 3\ne 1 3\n"), "--colors", "2")
	p.signIn()
	p.do(chromedp.EmulateViewport(375, 700))

	shows := func(route, selector string, texts ...string) {
		t.Helper()
		if route != "" {
			p.visit(route)
		}
		p.sees(selector, texts...)
		if eval[bool](p, "document.querySelector('.hit') !== null") {
			t.Errorf("%s made an element of text", route)
		}
		if width := eval[int](p, "document.documentElement.scrollWidth"); width > 375 {
			t.Errorf("%s %s is %d px wide", route, selector, width)
		}
	}
	shows("", "svg .node", "leader", "voter", p.Nodes[2].Name())
	shows("locks", "td", hostile)
	p.start(p.Command("lock", "deploy", "--as", "patient", "--", "true"))
	shows("", "svg .box", "patient", markup)
	shows("tasks", "td", dead, hostile)
	shows("tasks/"+dead, "td pre", hostile)
	shows("workers", "td", hostile, "echo: closed", dead)
	shows("flows", "td", flow)
	shows("flows/"+flow, "svg .box", "first: done", "second: asking")
	shows("traces", "td", "flow.yaml")
	shows("traces/"+flow, ".waterfall li", "first", "attempt", "question")
	shows("solves", "main:has(.curve .line) h2", markup)
	shows("board", "td", hostile)
	shows("inbox", ".question :is(button, pre)", hostile, "correct")
	p.meshd("emit", "note", hostile)
	shows("events", "td", hostile)
}

func TestAnsweringByKeyboard(t *testing.T) {
	p := newPage(t, 1)
	p.start(p.Command("work", "--", "cat"))
	flow := p.meshd("flow", "run", p.file("flow.yaml", "steps: {draft: {input: .input, review: true}}"), "teh text", "--detach")
	p.signIn()
	p.tabTo("Events")
	p.keys("\t\r")
	p.sees(".question pre", "teh text")

	p.tabTo("correct")
	p.keys("\r")
	p.sees(".error", "Give your name")
	p.keys("ada")
	p.tabTo("Correction (goes with “correct”)")
	p.keys("the te")
	urgent := p.meshd("ask", "Which region?", "--priority", "P1", "--detach")
	p.sees(".question:first-of-type", "Which region?") // it lands above the one being typed in
	p.keys("xt\ta typo")
	p.tabTo("correct")
	p.keys("\r")
	p.meshd("task", "wait", flow)
	if shown := p.meshd("flow", "show", flow, "--json"); !strings.Contains(shown, "the text") {
		t.Errorf("the correction was not used: %s", shown)
	}
	var decision api.Decision
	p.check(json.Unmarshal([]byte(strings.Trim(p.meshd("feedback", "--json"), "[]")), &decision))
	if fmt.Sprint(decision.By) != "[ada]" || decision.Reason != "a typo" || decision.Correction != "the text" {
		t.Errorf("the decision is %+v", decision)
	}
	p.sees("main td", "100% of 1")

	p.tabTo("answer-" + urgent)
	p.keys("west\t\t\r")
	if answer := p.meshd("task", "wait", urgent); answer != "west" {
		t.Errorf("the answer is %q", answer)
	}
}

func TestRetryingAndDroppingADeadLetter(t *testing.T) {
	p := newPage(t, 1)
	p.start(p.Command("work", "--", "sh", "-c", "exit 65"))
	id := p.meshd("task", "add", "doomed")
	p.signIn()
	p.visit("workers", "Retry")
	p.tabTo("Retry")
	p.keys("\r")
	p.sees("[role=status]", id+" will run again")
	p.visit("tasks/"+id, "2 attempts", "dead")

	p.visit("workers", "Retry")
	p.tabTo("Drop")
	p.keys("\r")
	p.sees("button", "Drop for good")
	p.keys("\r")
	p.sees("main", "No task has failed for good")
}

func TestTenThousandTasks(t *testing.T) {
	p := newPage(t, 1)
	var lines strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&lines, "{\"name\": \"job-%04d\"}\n", i)
	}
	ids := strings.Fields(p.meshd("task", "add", "--file", p.file("tasks.jsonl", lines.String())))
	p.signIn()
	p.sees(".feed", "task.") // the stream is open, so the list will be read only once
	p.visit("tasks", "1–50 of 10,000", "job-9999")
	if rows := eval[int](p, "document.querySelectorAll('tbody tr').length"); rows != 50 {
		t.Errorf("%d rows are in the page", rows)
	}
	p.do(chromedp.Click(chromedp.CSS(".pager button:last-child")))
	p.sees("main", "9,951–10,000", "job-0000")

	p.filter("job-432")
	p.until("document.querySelectorAll('tbody tr').length === 10")
	eval[bool](p, "performance.clearResourceTimings(), true")
	p.meshd("task", "cancel", ids[4321])
	p.sees("tbody tr", "job-4321cancelled")
	p.meshd("task", "add", "one more", "--key", "job-4321-again")
	p.sees("tbody tr", "job-4321-again")
	p.keys("1") // the focus has stayed in the filter
	p.until("document.querySelectorAll('tbody tr').length === 2")
	read := eval[int](p, "performance.getEntriesByType('resource').filter(r => r.name.includes('/v1/tasks')).reduce((sum, r) => sum + r.encodedBodySize, 0)")
	if read == 0 || read > 10_000 {
		t.Errorf("two changes made the page read %d bytes of tasks", read)
	}
}
