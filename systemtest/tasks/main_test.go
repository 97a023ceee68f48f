// Package tasks drives the task queue as users do, with real nodes and workers.
package tasks

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

// testsAtOnce replaces the default of one for each core: these tests mostly wait.
const testsAtOnce = "6"

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", testsAtOnce); err != nil { // the command line is read later, and wins
		panic(err)
	}
	os.Exit(testnet.Main(m.Run))
}

// gated is a worker's script that runs until the test opens the gate that its payload names.
const gated = `name=$(cat); until [ -e "$GATES/$name" ]; do sleep 0.05; done; echo "$name"`

// queue is a mesh of one test's own.
type queue struct {
	*testnet.Mesh

	t      *testing.T
	client *client.Client
	gates  string
}

func newQueue(t *testing.T, nodes int) *queue {
	t.Helper()
	t.Parallel()
	mesh := testnet.Processes(t, nodes)
	return &queue{Mesh: mesh, t: t, client: mesh.Client(), gates: t.TempDir()}
}

// work starts a worker that runs a shell script, on the next node in turn, and waits until it asks for tasks.
func (q *queue) work(name, script string, flags ...string) {
	q.t.Helper()
	nodes := q.Running()
	cmd := nodes[len(q.workers())%len(nodes)].Command(slices.Concat([]string{"work", "--as", name}, flags, []string{"--", "sh", "-c", script})...)
	var log strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, "GATES="+q.gates), &log
	q.check(cmd.Start())
	q.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); q.t.Failed() {
			q.t.Logf("worker %s:\n%s", name, &log)
		}
	})
	testnet.Await(q.t, "worker "+name, func() bool {
		return slices.ContainsFunc(q.workers(), func(w api.Worker) bool { return w.Name == name && !w.Away })
	})
}

func (q *queue) workers() []api.Worker {
	q.t.Helper()
	workers, err := q.client.Workers(q.t.Context())
	q.check(err)
	return workers
}

func (q *queue) open(gates ...string) {
	q.t.Helper()
	for _, gate := range gates {
		q.check(os.WriteFile(filepath.Join(q.gates, gate), nil, 0o600))
	}
}

func (q *queue) check(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(err)
	}
}

func (q *queue) feed(stdin string, args ...string) testnet.Result {
	q.t.Helper()
	cmd := q.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return testnet.Run(q.t, cmd)
}

// exits checks a command's exit code and that stderr holds every one of words. It returns stdout.
func (q *queue) exits(result testnet.Result, code int, words ...string) string {
	q.t.Helper()
	if result.Code != code {
		q.t.Fatalf("want exit code %d, got %v", code, result)
	}
	q.wantWords(result.Stderr, words...)
	return result.Stdout
}

func (q *queue) ok(args ...string) string {
	q.t.Helper()
	return q.exits(q.Run(args...), 0)
}

func (q *queue) wantWords(text string, words ...string) {
	q.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			q.t.Errorf("want %q in:\n%s", word, text)
		}
	}
}

func (q *queue) rules(text string) {
	q.t.Helper()
	q.exits(q.feed(text, "rules", "apply", "-"), 0)
}

func (q *queue) add(args ...string) string {
	q.t.Helper()
	return strings.TrimSpace(q.ok(append([]string{"task", "add"}, args...)...))
}

func (q *queue) addFile(text string) []string {
	q.t.Helper()
	return strings.Fields(q.exits(q.feed(text, "task", "add", "--file", "-"), 0))
}

// wait returns the results of tasks that must all be done.
func (q *queue) wait(ids ...string) string {
	q.t.Helper()
	return q.ok(append([]string{"task", "wait"}, ids...)...)
}

func (q *queue) task(id string) api.Task {
	q.t.Helper()
	task, err := q.client.Task(q.t.Context(), api.TaskID(id))
	q.check(err)
	return task
}

func (q *queue) await(id string, state api.TaskState) (task api.Task) {
	q.t.Helper()
	testnet.Await(q.t, "task "+id+" to be "+string(state), func() bool {
		task = q.task(id)
		return task.State == state
	})
	return task
}

func (q *queue) inState(state api.TaskState) (tasks []api.Task) {
	q.t.Helper()
	for task, err := range q.client.Tasks(q.t.Context(), client.TaskOptions{State: state}) {
		q.check(err)
		tasks = append(tasks, task)
	}
	return tasks
}

// decode runs a command with --json.
func decode[Value any](q *queue, args ...string) (value Value) {
	q.t.Helper()
	q.check(json.Unmarshal([]byte(q.ok(append(args, "--json")...)), &value))
	return value
}

func equal[Value comparable](q *queue, what string, got, want Value) {
	q.t.Helper()
	if got != want {
		q.t.Errorf("%s: want %#v, got %#v", what, want, got)
	}
}

func outcomes(task api.Task) string {
	var all []string
	for _, attempt := range task.Attempts {
		all = append(all, string(attempt.Outcome))
	}
	return strings.Join(all, " ")
}

func (q *queue) isOpen(gate string) bool {
	_, err := os.Stat(filepath.Join(q.gates, gate))
	return err == nil
}
