package tasks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

const sayWorker = `echo "$MESHD_WORKER"`

func TestTasksGoByCapabilityAndByRoute(t *testing.T) {
	q := newQueue(t, 1)
	q.work("clerk", sayWorker, "--cap", "billing")
	q.work("coder", sayWorker, "--cap", "go", "--cap", "gpu")
	q.rules(`routes:
- {when: '.payload | test("refund")', needs: [billing], priority: 5}
- {when: true, needs: go}`)
	shown := q.ok("rules", "show")
	equal(q, "the rules, applied again", q.exits(q.feed(shown, "rules", "apply", "-"), 0), shown)

	refund := q.add("a refund")
	got := q.wait(q.add("--needs", "go,gpu"), refund, q.add("a bug"), q.add("a refund", "--needs", "gpu"))
	equal(q, "the workers", got, "coder\nclerk\ncoder\ncoder\n")
	equal(q, "the route's priority", q.task(refund).Priority, 5)
	q.wantWords(q.ok("task", "why", refund), "clerk")
}

func TestAHigherPriorityGoesFirst(t *testing.T) {
	q := newQueue(t, 1)
	ids := q.addFile("[{priority: -3}, {}, {priority: 3}, {}]")
	q.work("w", "true")
	q.wait(ids...)
	var fences []api.Fence
	for _, i := range []int{2, 1, 3, 0} {
		fences = append(fences, q.task(ids[i]).Attempts[0].Fence)
	}
	if !slices.IsSorted(fences) {
		t.Errorf("the fences, from the most urgent task on, are %v", fences)
	}
}

func TestTheLeastLoadedWorkerWinsAndTiesRotate(t *testing.T) {
	q := newQueue(t, 1)
	q.work("a", gated, "--slots", "3")
	q.work("b", gated, "--slots", "3")
	q.open("quick")
	quick := func() string { return q.await(q.add("quick"), api.TaskDone).Worker }
	if turns := quick() + quick() + quick() + quick(); turns != "abab" && turns != "baba" {
		t.Errorf("idle workers took turns as %s", turns)
	}
	busy := q.await(q.add("slow"), api.TaskRunning).Worker
	if turns := quick() + quick(); strings.Contains(turns, busy) {
		t.Errorf("%s is the busier, yet the tasks went to %s", busy, turns)
	}
}

func TestHardBondsHold(t *testing.T) {
	q := newQueue(t, 1)
	q.work("a", gated, "--slots", "3")
	q.work("b", gated, "--slots", "3")
	first := q.add("x")
	home := q.await(first, api.TaskRunning).Worker
	equal(q, "with", q.await(q.add("x", "--with", first), api.TaskRunning).Worker, home)
	for range 3 {
		equal(q, "apart", q.await(q.add("x", "--apart", first), api.TaskRunning).Worker != home, true)
	}
}

// Any other first choice than t1, or second than t4 with t3, takes a fourth round.
func TestFiveTasksWithLocksTakeThreeRounds(t *testing.T) {
	q := newQueue(t, 3)
	q.work("a", gated)
	q.work("b", gated)
	terms := map[rune]string{
		'1': "lock: ['export/**', schema]",
		'2': "after: [t1, t4]",
		'3': "after: [t1], lock: ['docs/**']",
		'4': "lock: [schema]",
		'5': "lock: ['export/**', schema, 'docs/**']",
	}
	for _, order := range []string{"12345", "54321", "45123", "53412", "24531"} {
		var file strings.Builder
		for _, n := range order {
			fmt.Fprintf(&file, "- {name: t%c, payload: %s-t%c, %s}\n", n, order, n, terms[n])
		}
		ids := q.addFile(file.String())
		for _, round := range [][]string{{"t1"}, {"t3", "t4"}, {"t2", "t5"}} {
			q.runRound(order, round)
		}
		q.wait(ids...)
	}
}

// runRound waits until just the named tasks run at once, and then lets them end.
func (q *queue) runRound(order string, names []string) {
	q.t.Helper()
	var gates []string
	testnet.Await(q.t, fmt.Sprint("the round ", names, " of the order ", order), func() bool {
		gates = nil
		for _, task := range q.inState(api.TaskRunning) {
			if slices.Contains(names, task.Name) {
				gates = append(gates, task.Payload)
			} else if !q.isOpen(task.Payload) {
				q.t.Fatalf("in the order %s, %s runs in the round of %v", order, task.Name, names)
			}
		}
		return len(gates) == len(names)
	})
	q.open(gates...)
}
