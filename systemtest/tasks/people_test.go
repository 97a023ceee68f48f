package tasks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

func (q *queue) onlyQuestion() (question api.Question) {
	q.t.Helper()
	testnet.Await(q.t, "one open question", func() bool {
		inbox := decode[[]api.Question](q, "inbox")
		if len(inbox) == 1 {
			question = inbox[0]
		}
		return len(inbox) == 1
	})
	return question
}

func TestAnAgentAsksOnceThoughItCrashes(t *testing.T) {
	q := newQueue(t, 1)
	q.work("agent", `[ "$(cat)" = other ] && exit
		[ "$MESHD_ATTEMPT" = 1 ] && { meshd ask 'Drop it?' --option yes --option no --skill dba --key drop --detach; exit 1; }
		meshd ask 'Drop it?' --option yes --option no --key drop`)
	id := q.add("ask")
	question := q.onlyQuestion()
	testnet.Await(t, "the second attempt", func() bool { return strings.Contains(q.task(id).Why, "lent its slot") })
	q.wait(q.add("other"))
	equal(q, "the question", q.onlyQuestion().ID, question.ID)
	equal(q, "its trace", question.Trace, q.task(id).Trace)
	equal(q, "another skill's inbox", q.ok("inbox", "--skill", "ops", "--json"), "[]\n")

	q.exits(q.Run("answer", string(question.ID), "maybe"), 2, "yes, no")
	q.ok("answer", string(question.ID), "NO", "--as", "first", "--reason", "in use")
	q.exits(q.Run("answer", string(question.ID), "yes", "--as", "second"), 75, "first answered")
	equal(q, "the answer", q.wait(id), "no\n")
	var decision api.Decision
	q.check(json.Unmarshal([]byte(q.ok("feedback")), &decision))
	equal(q, "the decision", string(decision.Task)+" "+decision.Answer+" "+decision.Reason, id+" no in use")
	q.wantWords(q.ok("feedback", "--summary"), "50% of 2")
}

func TestRulesForSilence(t *testing.T) {
	q := newQueue(t, 1)
	q.exits(q.Run("ask", "Go?", "--deadline", "50ms"), 1, "nobody answered within 50ms")
	equal(q, "the default", q.ok("ask", "Go?", "--deadline", "50ms", "--on-timeout", "default", "--default", "wait"), "wait\n")
	q.exits(q.Run("ask", "Go?", "--on-timeout", "default"), 2, "give the default")
	q.exits(q.Run("ask", "Go?", "--deadline", "50ms", "--on-timeout", "escalate", "--skill", "dev,lead"), 1)
	q.wantWords(q.ok("events", "question.escalated"), `"skill":"lead"`)
	equal(q, "deadlines missed", decode[[]api.FeedbackFigures](q, "feedback", "--summary")[0].Missed, 4)
	equal(q, "dead letters", q.ok("dlq", "list", "--json"), "[]\n")
}

func TestANotifierHearsOfEachHandover(t *testing.T) {
	q := newQueue(t, 1)
	q.work("bot", `meshd task escalate "too large"`, "--cap", "refund")
	before := q.add("order 7", "--needs", "refund")
	q.onlyQuestion()
	heard := filepath.Join(q.gates, "heard")
	notifier := q.Command("inbox", "-f", "--", "sh", "-c", `cat >>"$0"; meshd answer "$MESHD_QUESTION" "by $MESHD_SKILL" --as ann`, heard)
	q.check(notifier.Start())
	t.Cleanup(func() {
		_ = notifier.Process.Kill()
		_ = notifier.Wait()
	})
	equal(q, "a task out of scope", q.exits(q.Run("task", "wait", before), 0, "done by ann"), "by refund")
	equal(q, "a task with no worker", q.wait(q.add("order 8", "--needs", "audit", "--fallback", "human")), "by audit")
	said, err := os.ReadFile(heard)
	q.check(err)
	q.wantWords(string(said), "too large", "order 7", "order 8")
	equal(q, "notices", strings.Count(string(said), "\n"), 2)
}
