package tasks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

// claudeStandIn prints what `claude -p --output-format json` does. The prompt's last
// line chooses how its first attempt goes.
const claudeStandIn = `#!/bin/sh
[ "$*" = "-p --output-format json --model small" ] || exit 2
cat >"$GATES/prompt"
case $MESHD_ATTEMPT:$(tail -n 1 "$GATES/prompt") in
1:limited) echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"Request rejected"}'; exit 1 ;;
1:exhausted) echo '{"type":"result","subtype":"success","is_error":true,"result":"Claude AI usage limit reached"}'; exit 1 ;;
1:unfinished) echo '{"type":"result","subtype":"error_max_turns","is_error":false,"usage":{"input_tokens":7}}' ;;
1:garbled) echo 'not JSON' ;;
*) echo '{"type":"result","subtype":"success","is_error":false,"api_error_status":null,"result":"a rate limit bug",
  "usage":{"input_tokens":1,"output_tokens":20,"cache_creation_input_tokens":300,"cache_read_input_tokens":4000},
  "modelUsage":{"main-model":{"outputTokens":20},"side-model":{"outputTokens":2}}}' ;;
esac
`

func newClaudeQueue(t *testing.T) *queue {
	t.Helper()
	needPrograms(t, "jq")
	q := newQueue(t, 1)
	q.check(os.WriteFile(filepath.Join(q.gates, "claude"), []byte(claudeStandIn), 0o700)) //nolint:gosec // it is a program
	q.check(os.WriteFile(filepath.Join(q.gates, "triage.txt"), []byte("Label this ticket.\n"), 0o600))
	q.check(os.Symlink(q.examplePath("claude-worker.sh"), filepath.Join(q.gates, "worker")))
	q.work("claude", `PATH="$GATES:$PATH" exec "$GATES/worker" triage "$GATES/triage.txt" --model small`, "--cap", "triage")
	return q
}

func TestExampleClaudeWorkerReportsSpendAndOutcomes(t *testing.T) {
	q := newClaudeQueue(t)
	for _, c := range []struct {
		payload, outcomes, spent string
	}{
		{"plain", "done", "4321"},
		{"limited", "later done", "4321"},
		{"exhausted", "later done", "4321"},
		{"unfinished", "retry done", "4328"},
		{"garbled", "retry done", "4321"},
	} {
		task := q.await(q.add(c.payload, "--needs", "triage"), api.TaskDone)
		equal(q, c.payload+": outcomes", outcomes(task), c.outcomes)
		equal(q, c.payload+": spent", task.Spent.String(), c.spent)
		equal(q, c.payload+": result", task.Result, "a rate limit bug")
		labels := task.Attempts[len(task.Attempts)-1].Labels
		equal(q, c.payload+": labels", labels["model"]+" "+labels["tokens"]+" "+labels["prompt_version"], "main-model 4321 4048963808")
	}
	equal(q, "past the budget", outcomes(q.await(q.add("plain", "--needs", "triage", "--budget", "100"), api.TaskDead)), "fatal")
}

func TestExampleClaudeWorkerIsShownCorrections(t *testing.T) {
	q := newClaudeQueue(t)
	review := func(ticket string, answer ...string) {
		file := filepath.Join(q.gates, "flow.yaml")
		q.check(os.WriteFile(file, []byte("steps: {label: {needs: [triage], review: true}}"), 0o600))
		id := strings.TrimSpace(q.ok("flow", "run", file, ticket, "--detach"))
		var inbox []api.Question
		testnet.Await(t, "the review", func() bool {
			inbox = decode[[]api.Question](q, "inbox")
			return len(inbox) > 0
		})
		q.ok(append([]string{"answer", string(inbox[0].ID), "--as", "alice"}, answer...)...)
		q.ok("flow", "wait", id)
	}
	review("it crashes", "approve")
	review("how do I log in?", "correct", "--correction", "question", "--reason", "nothing is broken")

	q.wait(q.add("$(echo data) %s", "--needs", "triage"))
	prompt, err := os.ReadFile(filepath.Join(q.gates, "prompt"))
	q.check(err)
	equal(q, "prompt", string(prompt), `Label this ticket.

People corrected these earlier answers:
{"input":"how do I log in?","output":"a rate limit bug","correction":"question","reason":"nothing is broken"}

The task:
$(echo data) %s`)
}
