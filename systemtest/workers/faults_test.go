package workers

import (
	"syscall"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

func TestBadDays(t *testing.T) {
	sharingAMesh(t, map[string]func(*testing.T, *pool){
		"killed": killedWorker, "frozen": frozenWorker, "timeout": timeout, "cancel": cancel,
		"at-most-once": atMostOnce, "drain": drain, "abort": secondSignal,
	})
}

// The TTL is beyond the test's patience: it is the guardian that frees the task.
func killedWorker(_ *testing.T, p *pool) {
	first := p.work("first", stubbornOnce, "--ttl=10m")
	id := p.add(api.NewTask{})
	p.awaitStarted()
	p.work("second", stubbornOnce).awaitLog("working")
	first.signal(syscall.SIGKILL)
	p.wantResult(id, "halfway", api.OutcomeLost)
}

func frozenWorker(_ *testing.T, p *pool) {
	first := p.work("sleeper", untilReleased+"echo late", "--ttl=3s")
	id := p.add(api.NewTask{})
	p.awaitStarted()
	first.signal(syscall.SIGSTOP)
	p.release()
	second := p.work("awake", "echo in time")
	p.wantResult(id, "in time\n", api.OutcomeLost)

	first.signal(syscall.SIGCONT)
	first.awaitLog("refused task=" + string(id))
	p.wantResult(id, "in time\n", api.OutcomeLost)
	second.signal(syscall.SIGTERM)
	second.wantCleanExit()
	p.wantResult(p.add(api.NewTask{}), "late\n") // under a new lease
}

func timeout(t *testing.T, p *pool) {
	p.work("slow", stubbornOnce, "--slots=2", "--ttl=10m")
	task := p.wantResult(p.add(api.NewTask{TimeoutMillis: 4000}), "halfway", api.OutcomeTimeout)
	wantWords(t, task.Attempts[0].Stderr, "still thinking")
}

// The next holder of a cancelled task's lock finds nothing of it running.
func cancel(t *testing.T, p *pool) {
	p.work("busy", `[ "$(cat)" = first ] || MESHD_ATTEMPT=2`+stubbornOnce, "--slots=2", "--ttl=10m")
	first := p.add(api.NewTask{Payload: "first", Locks: []string{"cancel"}})
	p.awaitStarted()
	next := p.add(api.NewTask{Locks: []string{"cancel"}})
	check(t, p.client.CancelTask(t.Context(), first))
	p.wantResult(next, "")
	p.want(first, api.TaskCancelled, api.OutcomeCancelled)
}

func atMostOnce(_ *testing.T, p *pool) {
	w := p.work("once", `eval "$(cat)"`)
	once := func(script string, timeoutMillis int64) api.TaskID {
		return p.add(api.NewTask{Payload: script, Retries: new(0), TimeoutMillis: timeoutMillis})
	}
	p.want(once("exit 1", 0), api.TaskDead, api.OutcomeRetry)
	p.want(once("exit 75", 0), api.TaskDead, api.OutcomeLater)
	p.want(once("sleep 120", 1000), api.TaskDead, api.OutcomeTimeout)
	id := once(untilReleased, 0)
	p.awaitStarted()
	w.signal(syscall.SIGKILL)
	p.want(id, api.TaskDead, api.OutcomeLost)
}

func drain(t *testing.T, p *pool) {
	w := p.work("leaving", untilReleased+"echo finished", "--slots=2")
	running := p.add(api.NewTask{})
	p.awaitStarted()
	w.signal(syscall.SIGTERM)
	testnet.Await(t, "the worker to drain", func() bool { return p.listed("leaving").Draining })
	late := p.add(api.NewTask{})
	p.release()
	w.wantCleanExit()
	p.wantResult(running, "finished\n")
	if task := p.show(late); task.State != api.TaskReady || len(task.Attempts) > 0 || p.listed("leaving").Name != "" {
		t.Errorf("want the worker gone, and the later task untouched: %+v", task)
	}
}

func secondSignal(_ *testing.T, p *pool) {
	w := p.work("hasty", stubbornOnce, "--ttl=10m")
	id := p.add(api.NewTask{})
	p.awaitStarted()
	w.signal(syscall.SIGINT)
	w.awaitLog("draining")
	w.signal(syscall.SIGINT)
	w.wantCleanExit()
	p.wantNoSurvivors()
	p.work("heir", stubbornOnce)
	p.wantResult(id, "halfway", api.OutcomeLost)
}

// listed returns the zero Worker for a name that no worker has.
func (p *pool) listed(name string) (found api.Worker) {
	workers, err := p.client.Workers(p.t.Context())
	check(p.t, err)
	for _, w := range workers {
		if w.Name == name {
			found = w
		}
	}
	return found
}

func TestWorkerOutlivesItsNode(t *testing.T) {
	t.Parallel()
	p := newPool(t, testnet.Processes(t, 3))
	node := p.mesh.Leader()
	p.start("roamer", node.Command(p.workArgs("roamer", untilReleased+"cat", "--ttl=30s")...))
	id := p.add(api.NewTask{Payload: "before"})
	p.awaitStarted()
	node.Kill()
	p.release()
	p.wantResult(id, "before")
	p.wantResult(p.add(api.NewTask{Payload: "after"}), "after")
}

func TestWorkerStartsAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	p := newPool(t, testnet.Processes(t, 1))
	w := p.work("patient", stubbornOnce, "--ttl=3s")
	id := p.add(api.NewTask{})
	p.awaitStarted()
	p.mesh.Nodes[0].Kill()
	w.awaitLog("lost task=" + string(id))
	p.wantNoSurvivors()
	p.mesh.Nodes[0].Start()
	p.wantResult(id, "halfway", api.OutcomeLost)
}
