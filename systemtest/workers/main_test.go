// Package workers tests `meshd work`, the Go worker and the Python one against real nodes.
package workers

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

const (
	// testsAtOnce replaces the default of one for each core: these tests mostly wait.
	testsAtOnce = "6"
	// patience only turns a hang into a failure.
	patience = time.Minute
)

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", testsAtOnce); err != nil { // the command line is read later, and wins
		panic(err)
	}
	os.Exit(testnet.Main(m.Run))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

// pool is one test's share of a mesh: a capability and a folder of its own.
type pool struct {
	t          *testing.T
	mesh       *testnet.Mesh
	client     *client.Client
	capability string
	dir        string
}

func newPool(t *testing.T, mesh *testnet.Mesh) *pool {
	name := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
	return &pool{t: t, mesh: mesh, client: mesh.Client(), capability: strings.ToLower(name), dir: t.TempDir()}
}

// sharingAMesh runs tests that harm no node side by side.
func sharingAMesh(t *testing.T, tests map[string]func(*testing.T, *pool)) {
	t.Parallel()
	mesh := testnet.Processes(t, 1)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPool(t, mesh))
		})
	}
}

func (p *pool) add(task api.NewTask) api.TaskID {
	p.t.Helper()
	if task.Needs == nil {
		task.Needs = []string{p.capability}
	}
	id, err := p.client.AddTask(p.t.Context(), task)
	check(p.t, err)
	return id
}

func (p *pool) show(id api.TaskID) api.Task {
	p.t.Helper()
	task, err := p.client.Task(p.t.Context(), id)
	check(p.t, err)
	return task
}

// want waits for a task's end, and checks its state and how each attempt ended.
func (p *pool) want(id api.TaskID, state api.TaskState, outcomes ...api.Outcome) api.Task {
	p.t.Helper()
	tasks, err := p.client.WaitTasks(p.t.Context(), client.WaitOptions{Wait: patience}, id)
	check(p.t, err)
	var got []api.Outcome
	for _, attempt := range tasks[0].Attempts {
		got = append(got, attempt.Outcome)
	}
	if tasks[0].State != state || !slices.Equal(got, outcomes) {
		p.t.Fatalf("want %s after %v, got %s after %+v", state, outcomes, tasks[0].State, tasks[0].Attempts)
	}
	return tasks[0]
}

func (p *pool) wantResult(id api.TaskID, want string, outcomes ...api.Outcome) api.Task {
	p.t.Helper()
	task := p.want(id, api.TaskDone, append(outcomes, api.OutcomeDone)...)
	result, err := task.Encoding.Decode(task.Result)
	check(p.t, err)
	if string(result) != want {
		p.t.Fatalf("want the result %.300q (%d bytes), got %.300q (%d bytes)", want, len(want), result, len(result))
	}
	return task
}
