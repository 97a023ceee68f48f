package sdks

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

// Each client has a driver, which plays a scenario under the client's name, and prints what it sees.
var clients = []string{"go", "python", "asyncio", "typescript"}

func driver(mesh *testnet.Mesh, name, scenario string) *exec.Cmd {
	return program(mesh, map[string][]string{
		"go":         {goScenario + "=" + scenario, must(os.Executable()), name},
		"python":     {"python", "-u", "driver.py", scenario, name},
		"asyncio":    {"python", "-u", "driver_asyncio.py", scenario, name},
		"typescript": {"node", "driver.js", scenario, name},
	}[name]...)
}

func startAll(t *testing.T, mesh *testnet.Mesh, scenario string, env ...string) map[string]*process {
	t.Helper()
	all := map[string]*process{}
	for _, name := range clients {
		all[name] = start(t, with(driver(mesh, name, scenario), env...))
	}
	return all
}

func newMesh(t *testing.T, size int) *testnet.Mesh {
	t.Helper()
	t.Parallel()
	needPackages(t)
	return testnet.Processes(t, size)
}

func number(t *testing.T, c *client.Client, key string) int {
	entry, _ := c.Get(t.Context(), key, client.ReadOptions{})
	value, _ := strconv.Atoi(entry.Value)
	return value
}

// throughFaults has every client get on before, during and after each.
func throughFaults(t *testing.T, mesh *testnet.Mesh, progress func(name string) int) {
	t.Helper()
	getOn := func(when string) {
		t.Helper()
		for _, name := range clients {
			before := progress(name)
			testnet.Await(t, name+" to get on "+when, func() bool { return progress(name) >= before+2 })
		}
	}
	getOn("at first")
	killed := mesh.Leader()
	killed.Kill()
	getOn("without the leader")
	killed.Start()
	mesh.Settle()
	frozen := mesh.Leader()
	frozen.Freeze()
	getOn("past a frozen node")
	frozen.Thaw()
}

func TestEachWriteCountsOnceAndEachWatcherSeesAll(t *testing.T) {
	mesh := newMesh(t, 3)
	c, proxies := mesh.Client(), newLossy(t, mesh)
	watchers, counters := startAll(t, mesh, "watch", proxies.env()), startAll(t, mesh, "count", proxies.env())
	throughFaults(t, mesh, func(name string) int { return number(t, c, "rounds/"+name) })
	meshd(t, mesh, "board", "put", "stop", "")
	var want []string
	for name, counter := range counters {
		rounds := must(strconv.Atoi(counter.result()))
		equal(t, name+"'s adds", number(t, c, "rounds/"+name), rounds)
		for range rounds {
			want = append(want, strconv.Itoa(len(want)+1))
		}
	}
	equal(t, "the counter, which is read and then written under a lock", number(t, c, "count"), len(want))
	meshd(t, mesh, "board", "del", "count")
	for name, watcher := range watchers {
		equal(t, "what "+name+" has seen", watcher.result(), strings.Join(want, "\n"))
	}
}

func TestAHolderThatIsCutOffIsToldFirst(t *testing.T) {
	mesh := newMesh(t, 1)
	proxies := newLossy(t, mesh)
	holders := startAll(t, mesh, "hold", proxies.env())
	for _, holder := range holders {
		holder.await("held")
	}
	equal(t, "a lock that is held", mesh.Run("lock", "held/*", "--wait", "7s", "--", "true").Code, 75) // past their TTL of 6 s
	equal(t, "locks", len(must(mesh.Client().Locks(t.Context()))), len(clients))
	proxies.silent.Store(true)
	told := make(chan string)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for name, holder := range holders {
		go func() {
			_, err := mesh.Client().Lock(ctx, "next", "held/"+name)
			told <- fmt.Sprintf("%v %q", err, holder.stdout.String())
		}()
	}
	for range holders {
		equal(t, "what a holder had printed when its lock passed on", <-told, `<nil> "held\nlost\n"`)
	}
}

func TestWorkersAndCallers(t *testing.T) {
	mesh := newMesh(t, 3)
	c, proxies, dir := mesh.Client(), newLossy(t, mesh), t.TempDir()
	must(0, os.MkdirAll(filepath.Join(dir, "docs", "deep"), 0o700))
	must(0, os.WriteFile(filepath.Join(dir, "docs", "deep", "é.txt"), []byte(strings.Repeat("a", 3<<20)), 0o600))
	workers := startAll(t, mesh, "work", proxies.env(), "TMPDIR="+dir)
	for name, caller := range startAll(t, mesh, "call", proxies.env(), "TMPDIR="+dir) {
		equal(t, "what "+name+" has got", caller.result(), "files ff00 3145728 A\nlimited saved 2.5\nparent child yes\nfatal dead\nflow done first\nmessage hi\nevent ff\nlock busy")
		workers[name].await("cancelled")
		for task := range c.Tasks(t.Context(), client.TaskOptions{Needs: name, Brief: true}) {
			if whole := must(c.Task(t.Context(), task.ID)); whole.Payload == "child" {
				equal(t, name+"'s subtask's parents", len(whole.Parents), 1)
			} else if whole.Payload == "files" {
				equal(t, name+"'s log", meshd(t, mesh, "task", "logs", string(task.ID)), "got 1")
			}
		}
	}

	var ids []api.TaskID
	throughFaults(t, mesh, func(name string) int {
		if id, err := c.AddTask(t.Context(), api.NewTask{Needs: []string{name}, Payload: "tally"}); err == nil {
			ids = append(ids, id)
		}
		return number(t, c, "tally/"+name)
	})
	for _, task := range must(c.WaitTasks(t.Context(), client.WaitOptions{Wait: time.Minute}, ids...)) {
		equal(t, "a task of "+task.Needs[0], task.State, api.TaskDone)
	}
	for name := range workers {
		meshd(t, mesh, "workers", "drain", name)
	}
	for _, worker := range workers {
		worker.result()
	}
	equal(t, "workers", len(must(c.Workers(t.Context()))), 0)
}

func TestClientsFindOneMeshAndCheckIt(t *testing.T) {
	mesh := newMesh(t, 3)
	other := testnet.Processes(t, 0)
	other.UseSecret(mesh.Secret)
	other.Add()
	all := func(want string, env ...string) {
		t.Helper()
		for name, p := range startAll(t, mesh, "read", env...) {
			equal(t, fmt.Sprint(name, " with ", env), p.result(), want)
		}
	}
	meshd(t, mesh, "board", "put", "name", "ours")
	file := filepath.Join(t.TempDir(), "secret")
	must(0, os.WriteFile(file, []byte("\ufeff"+mesh.Secret+"\r\n"), 0o600))
	all("ours", "MESHD_SECRET=", "MESHD_SECRET_FILE="+file)
	all("denied", "MESHD_ADDR="+mesh.Nodes[0].Addr()+","+other.Nodes[0].Addr())
	all("unavailable", "MESHD_ADDR="+testnet.FreeAddrs(t, 1)[0])

	// This address reaches loopback, but is not known as that, so it takes TLS.
	afar := "MESHD_ADDR=" + strings.Replace(mesh.Nodes[1].Addr(), "127.0.0.1", "0.0.0.0", 1)
	token := "MESHD_TOKEN=" + meshd(t, mesh, "token", "create", "ci", "--role", "reader")
	all("ours", afar, token)
	all("denied", afar, token[:len(token)-43]+strings.Repeat("A", 43))
	const next = "another secret that is long enough"
	must(mesh.Client().RotateSecret(t.Context(), next))
	mesh.UseSecret(next)
	all("ours", afar, token)

	first := "MESHD_ADDR=" + mesh.Nodes[0].Addr()
	all("ours", first)
	mesh.Nodes[0].Kill()
	all("ours", first)
}

func TestABlockedLoopAndAFork(t *testing.T) {
	mesh := newMesh(t, 1)
	want := map[string]string{"python": "the child has lost it, and takes another\nthe parent has it", "asyncio": "kept", "typescript": "lost"}
	running := map[string]*process{}
	for name := range want {
		running[name] = start(t, driver(mesh, name, "mishap"))
	}
	for name, p := range running {
		equal(t, name, p.result(), want[name])
	}
}

func TestWhatWaitsOnAHoldWakesAtItsNormalEnd(t *testing.T) {
	mesh := newMesh(t, 1)
	for _, name := range []string{"python", "typescript"} {
		equal(t, name, start(t, driver(mesh, name, "outlast")).result(), "lock over\nattempt over")
	}
}

func TestTheReadmesExamplesRun(t *testing.T) {
	mesh := newMesh(t, 1)
	for _, argv := range [][]string{{"python", "readme.py"}, {"node", "readme.js"}} {
		equal(t, argv[0], start(t, program(mesh, argv...)).result(), "HELLO")
	}
	equal(t, "locks", len(must(mesh.Client().Locks(t.Context()))), 0)
}

// BenchmarkWorker has one process of each client do tasks that are queued on three nodes.
func BenchmarkWorker(b *testing.B) {
	needPackages(b)
	const count = 5000
	for _, name := range clients {
		b.Run(name, func(b *testing.B) {
			mesh := testnet.Processes(b, 3)
			c := mesh.Client()
			start(b, with(driver(mesh, name, "work"), "SLOTS=64"))
			testnet.Await(b, "the worker", func() bool { return len(must(c.Workers(b.Context()))) > 0 })
			for b.Loop() {
				ids := must(c.AddTasks(b.Context(), api.AddTasksRequest{Tasks: slices.Repeat([]api.NewTask{{Needs: []string{name}}}, count)}))
				for ; len(ids) > 0; ids = ids[min(len(ids), 1000):] {
					must(c.WaitTasks(b.Context(), client.WaitOptions{Wait: time.Minute}, ids[:min(len(ids), 1000)]...))
				}
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}

func TestEachClientIsAPartyToOneAgreement(t *testing.T) {
	mesh, parties := newMesh(t, 1), []*process{}
	for i, name := range clients {
		file := fmt.Sprintf("objective: min\ndomains: {turns: {values: [0 .. 3]}}\nvariables: {%s: {domain: turns, cost_function: '1'}}\n", name)
		if i > 0 {
			file += fmt.Sprintf("constraints: {after: {type: intention, function: 0 if %s > %s else 9}}", name, clients[i-1])
		}
		parties = append(parties, start(t, with(driver(mesh, name, "agree"), "FILE="+file)))
	}
	for i, party := range parties {
		equal(t, clients[i]+"'s cost and turn", party.result(), fmt.Sprint("4 ", i))
	}
}
