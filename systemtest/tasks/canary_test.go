package tasks

import (
	"os"
	"strings"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

func TestAVariantGetsItsShare(t *testing.T) {
	q := newQueue(t, 1)
	q.work("old", "echo old", "--cap", "llm", "--slots", "4")
	q.work("new", "echo new", "--cap", "llm", "--slots", "4", "--variant", "v2")
	toVariant := func(tasks int) int {
		return strings.Count(q.wait(q.addFile(strings.Repeat("- {needs: llm}\n", tasks))...), "new")
	}
	equal(q, "with no share", toVariant(4), 0)
	q.rules("variants: {llm: {v2: 25%}}")
	some := toVariant(60)
	if some < 2 || some > 32 { // chance alone passes these once in a million runs
		t.Errorf("a quarter of 60 came to %d", some)
	}
	q.rules("variants: {llm: {v2: 1}}")
	equal(q, "once promoted", toVariant(4), 4)

	done := map[string]int{}
	for _, figures := range decode[[]api.VariantFigures](q, "workers", "--variants") {
		done[figures.Variant] = figures.Done
	}
	equal(q, "the figures", [2]int{done[""], done["v2"]}, [2]int{64 - some, some + 4})
	q.wantWords(q.ok("workers"), "new (v2)", "MEAN SPEND", "100%")
}

func TestAReplayComparesAndChangesNothing(t *testing.T) {
	q := newQueue(t, 1)
	q.work("old", "cat", "--cap", "llm")
	q.work("new", "meshd task spend 7; tr a-z A-Z", "--cap", "llm", "--variant", "v2")
	words, digits := q.add("one\ntwo", "--needs", "llm"), q.add("12", "--needs", "llm")
	q.wait(words, digits)
	record := func() string { return q.ok("task", "show", words, "--json") + q.ok("workers", "--variants", "--json") }
	before := record()

	shown := strings.Join(strings.Fields(q.ok("task", "replay", words, digits, "--variant", "v2")), " ")
	q.wantWords(shown, "spent 0 7 result one ONE two TWO", "The same result in 1 of 2.")
	pair := decode[[]struct{ Old, New api.Task }](q, "task", "replay", words, "--variant", "v2")[0]
	equal(q, "the pair", [2]string{pair.Old.Result, pair.New.Result}, [2]string{"one\ntwo", "ONE\nTWO"})
	equal(q, "the task and the figures", record(), before)
}

func TestAReplayThatIsGivenUpIsCancelled(t *testing.T) {
	q := newQueue(t, 1)
	q.work("old", "cat", "--cap", "llm")
	q.work("new", gated, "--cap", "llm", "--variant", "v2")
	id := q.add("never", "--needs", "llm")
	q.wait(id)
	awaitCount := func(state api.TaskState, count int) {
		testnet.Await(t, "replays that are "+string(state), func() bool { return len(q.inState(state)) == count })
	}
	q.exits(q.Run("task", "replay", id, "--variant", "v2", "-w", "0.1"), 75, "cancelled")
	awaitCount(api.TaskCancelled, 1)

	cmd := q.Command("task", "replay", id, "--variant", "v2")
	q.check(cmd.Start())
	awaitCount(api.TaskRunning, 1)
	q.check(cmd.Process.Signal(os.Interrupt))
	equal(q, "it failed", cmd.Wait() != nil, true)
	awaitCount(api.TaskCancelled, 2)
}
