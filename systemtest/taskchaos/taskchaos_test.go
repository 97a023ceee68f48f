// Package taskchaos runs thousands of tasks on real nodes and workers, while they
// are killed and cut off.
package taskchaos

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
	"meshd/testnet/taskcheck"
)

const (
	nodeCount   = 5
	workerCount = 6
	taskCount   = 2000
	lockCount   = 16
	// tasksPerFault is how many attempts the survivors must start while a fault lasts.
	tasksPerFault = 50
	// patience only turns a hang into a failure.
	patience = 5 * time.Minute
)

func TestMain(m *testing.M) { os.Exit(testnet.Main(m.Run)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a mesh, its workers, and the folder that they share.
type site struct {
	t       *testing.T
	mesh    *testnet.Mesh
	relays  *relays
	client  *client.Client
	dir     string
	workers []*worker
	trail   trail
	history taskcheck.History
}

func newSite(t *testing.T) *site {
	s := &site{t: t, relays: newRelays(t), dir: t.TempDir(), trail: trail{
		runs: map[api.Fence]*taskcheck.Run{}, latest: map[api.TaskID]api.Fence{}, held: map[string]*taskcheck.Run{},
	}}
	s.mesh = testnet.Processes(t, nodeCount, s.relays.front)
	s.client = s.mesh.Client()
	for i := range workerCount {
		w := &worker{site: s, name: fmt.Sprint("w", i+1), node: s.mesh.Nodes[i%nodeCount]}
		w.start()
		t.Cleanup(func() {
			if w.kill(); t.Failed() {
				log := s.read(w.name + ".log")
				t.Logf("log of %s ends:\n%s", w.name, log[max(0, len(log)-2000):])
			}
		})
		s.workers = append(s.workers, w)
	}
	return s
}

// fault harms the mesh while a worker is in the middle of an attempt, and returns its undoing.
type fault struct {
	name   string
	inject func(*worker) (undo func())
}

var faults = []fault{
	{"a worker is killed", func(w *worker) func() {
		w.kill()
		return w.start
	}},
	{"a home is killed with a worker", func(w *worker) func() { return kill(w, w.home()) }},
	{"a home is cut off with a worker", func(w *worker) func() { return cutOff(w, w.home()) }},
	{"the leader is killed with a worker", func(w *worker) func() { return kill(w, w.mesh.Leader()) }},
	{"the leader and a home are cut off with a worker", func(w *worker) func() { return cutOff(w, w.mesh.Leader(), w.home()) }},
}

func kill(w *worker, n *testnet.Node) (undo func()) {
	n.Kill()
	w.kill()
	return func() {
		n.Start()
		w.start()
	}
}

func cutOff(w *worker, nodes ...*testnet.Node) (undo func()) {
	c := w.relays.partition(w, nodes...)
	return func() {
		testnet.Await(w.t, "a stream and a packet to meet the cut", func() bool { return c.stalled.Load() && c.dropped.Load() })
		w.relays.heal()
	}
}

// home returns a follower that has placed a task.
func (s *site) home() *testnet.Node {
	followers := s.mesh.Followers()
	for task, err := range s.client.Tasks(s.t.Context(), client.TaskOptions{State: api.TaskDone, Brief: true}) {
		check(s.t, err)
		if at := slices.Index(testnet.Names(followers...), task.Attempts[0].Home); at >= 0 {
			return followers[at]
		}
	}
	s.t.Fatal("no follower has placed a task")
	return nil
}

// add gives every fourth task a lock, and has every tenth come after the one before it.
func (s *site) add(count int) []api.TaskID {
	batch := make([]api.NewTask, count)
	for i := range batch {
		task := api.NewTask{Name: fmt.Sprint("step", i), Payload: none, Key: fmt.Sprint("task-", len(s.history.Added)+i)}
		if i%4 == 0 {
			task.Payload = fmt.Sprint("resource-", i/4%lockCount)
			task.Locks = []string{task.Payload}
		}
		if i%10 == 9 {
			task.After = []string{batch[i-1].Name}
		}
		batch[i] = task
	}
	ids, err := s.client.AddTasks(s.t.Context(), api.AddTasksRequest{Tasks: batch})
	check(s.t, err)
	for i, id := range ids {
		added := taskcheck.Added{ID: id, Key: batch[i].Key}
		if batch[i].After != nil {
			added.After = ids[i-1 : i]
		}
		s.history.Added = append(s.history.Added, added)
	}
	return ids
}

func (s *site) await(ids []api.TaskID) {
	ended, err := s.client.WaitTasks(s.t.Context(), client.WaitOptions{Wait: patience}, ids...)
	check(s.t, err)
	s.history.Ended = append(s.history.Ended, ended...)
}

// suffer adds tasks, and keeps up a fault until the attempt that it interrupted has
// been replaced and the mesh has gone on working.
func (s *site) suffer(f fault, w *worker, tasks int) []api.TaskID {
	began := time.Now()
	testnet.Await(s.t, "every worker to ask for tasks", func() bool {
		workers, err := s.client.Workers(s.t.Context())
		return err == nil && len(workers) == workerCount && !slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Away })
	})
	w.hold()
	ids := s.add(tasks)
	testnet.Await(s.t, w.name+" to be held", func() bool { return s.readTrail().held[w.name] != nil })
	undo := f.inject(w)
	interrupted, started := s.readTrail().held[w.name], len(s.trail.runs)
	testnet.Await(s.t, "work to go on while "+f.name, func() bool {
		t := s.readTrail()
		return t.latest[interrupted.Task] > interrupted.Fence && (len(t.runs) >= started+tasksPerFault || len(t.latest) == len(s.history.Added))
	})
	w.release()
	undo()
	s.mesh.Settle()
	s.t.Logf("%s: whole again after %v", f.name, time.Since(began).Round(time.Millisecond))
	return ids
}

func TestTwoThousandTasksAreEachDoneOnceThroughKillsAndPartitions(t *testing.T) {
	s := newSite(t)
	var ids []api.TaskID
	for i, f := range faults {
		ids = append(ids, s.suffer(f, s.workers[i], taskCount/len(faults))...)
		s.await(ids) // the earlier ones too, since this fault may have undone their ends
	}

	h := &s.history
	for _, run := range s.readTrail().runs {
		h.Runs = append(h.Runs, *run)
	}
	for _, w := range s.workers {
		h.Finishes = append(h.Finishes, taskcheck.FinishesIn(s.read(w.name+".log"))...)
	}
	check(t, h.Check())

	resumed := slices.ContainsFunc(h.Runs, func(r taskcheck.Run) bool { return r.Resumed != "" })
	if len(s.trail.latest) != taskCount || len(h.Finishes) < taskCount/2 || !resumed {
		t.Errorf("%d tasks ran, and workers logged %d results; a checkpoint was used: %v", len(s.trail.latest), len(h.Finishes), resumed)
	}
	t.Logf("%d tasks took %d attempts", len(ids), len(h.Runs))
	if audit := s.mesh.Run("audit"); audit.Code != 0 {
		t.Errorf("the replicas differ: %v", audit)
	}
}
