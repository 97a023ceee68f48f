package workers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

func TestLanguages(t *testing.T) {
	sharingAMesh(t, map[string]func(*testing.T, *pool){"python": python, "go-panic": handlerPanics, "go-many": manyTasks})
}

func python(t *testing.T, p *pool) {
	interpreter, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("examples/worker.py needs python3, which is not in PATH")
	}
	script, err := filepath.Abs("../../examples/worker.py")
	check(t, err)
	_, err = os.ReadFile(script) // so that Go's test cache sees it
	check(t, err)
	cmd := p.mesh.Command()
	cmd.Path, cmd.Args = interpreter, []string{interpreter, script}
	w := p.start("python", cmd)
	p.capability = "primes"

	p.want(p.add(api.NewTask{Payload: "many"}), api.TaskDead, api.OutcomeFatal)
	endless := p.add(api.NewTask{Payload: "1000000000000"})
	testnet.Await(t, "the endless task to start", func() bool { return len(p.show(endless).Attempts) > 0 })
	check(t, p.client.CancelTask(t.Context(), endless))
	p.wantResult(p.add(api.NewTask{Payload: "1000"}), "168")
	w.signal(syscall.SIGTERM)
	w.wantCleanExit()
}

// serve runs a Go worker until the test ends.
func (p *pool) serve(slots int, handle func(*client.Attempt) ([]byte, error)) {
	ctx, drain := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		ended <- p.client.Work(ctx, client.WorkerOptions{Name: p.capability, Caps: []string{p.capability}, Slots: slots}, handle)
	}()
	p.t.Cleanup(func() {
		drain()
		check(p.t, <-ended)
	})
}

func handlerPanics(t *testing.T, p *pool) {
	p.serve(1, func(a *client.Attempt) ([]byte, error) {
		switch a.Number {
		case 1:
			if err := p.client.Checkpoint(a.Context(), a.ID, a.Caller(), []byte("\xffsaved")); err != nil {
				return nil, err
			}
			panic("out of cheese")
		case 2:
			runtime.Goexit()
		}
		return a.Checkpoint, nil
	})
	first := p.wantResult(p.add(api.NewTask{}), "\xffsaved", api.OutcomeRetry, api.OutcomeRetry).Attempts[0]
	wantWords(t, first.Error, "panicked: out of cheese")
	wantWords(t, first.Stderr, "languages_test.go")
}

func manyTasks(t *testing.T, p *pool) {
	const count = 300
	calls := make(chan api.TaskID, 2*count)
	for range 2 {
		p.serve(8, func(a *client.Attempt) ([]byte, error) {
			calls <- a.ID
			return a.Payload, nil
		})
	}
	var request api.AddTasksRequest
	for i := range count {
		request.Tasks = append(request.Tasks, api.NewTask{Payload: strconv.Itoa(i), Needs: []string{p.capability}})
	}
	ids, err := p.client.AddTasks(t.Context(), request)
	check(t, err)
	for i, id := range ids {
		p.wantResult(id, strconv.Itoa(i))
	}
	if len(calls) != count {
		t.Errorf("%d calls of the handler for %d tasks", len(calls), count)
	}
}
