package tasks

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshd/api"
	"meshd/client"
	"meshd/internal/base/limits"
	"meshd/testnet"
)

// write makes a file under the test's folder, and returns its path.
func (q *queue) write(name, text string) string {
	q.t.Helper()
	path := filepath.Join(q.gates, name)
	q.check(os.MkdirAll(filepath.Dir(path), 0o700))
	q.check(os.WriteFile(path, []byte(text), 0o700)) //nolint:gosec // the mode must survive
	return path
}

// fetched returns one file of a task's result.
func (q *queue) fetched(id, name string) string {
	q.t.Helper()
	dir := q.t.TempDir()
	q.ok("task", "files", id, "-o", dir)
	text, err := os.ReadFile(filepath.Join(dir, name))
	q.check(err)
	return string(text)
}

// copiesOf lists the running nodes' copies that are sound.
func (q *queue) copiesOf(text string) (paths []string) {
	for _, node := range q.Running() {
		path := filepath.Join(node.DataDir(), "files", fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
		if found, err := os.ReadFile(path); err == nil && string(found) == text {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestFilesGoInAndOutAndOutliveDamageAndANode(t *testing.T) {
	q := newQueue(t, 3)
	q.work("w", `cd "$MESHD_IN"; [ -x docs/deep/a ]; mkdir "$MESHD_OUT/sub"; cat docs/deep/a big empty >"$MESHD_OUT/sub/é all"`)
	big := strings.Repeat("0123456789", 1<<20)
	q.write("docs/deep/a", "first ")
	id := q.add("--attach", filepath.Join(q.gates, "docs"), "--attach", q.write("big", big), "--attach", q.write("empty", ""))
	q.wait(id)
	whole := "first " + big
	q.wantWords(q.ok("task", "files", id), "sub/é all", "10 MiB")
	equal(q, "copies", len(q.copiesOf(whole)), 2)

	q.check(os.WriteFile(q.copiesOf(whole)[0], []byte("F"+whole[1:]), 0o600))
	for _, node := range q.Nodes {
		q.exits(node.Run("task", "files", id, "-o", filepath.Join(q.gates, node.Name())), 0)
		text, err := os.ReadFile(filepath.Join(q.gates, node.Name(), "sub", "é all"))
		equal(q, "what "+node.Name()+" gives", err == nil && string(text) == whole, true)
	}
	testnet.Await(t, "the damaged copy to be made again", func() bool { return len(q.copiesOf(whole)) >= 2 })

	for _, node := range q.Nodes {
		if strings.HasPrefix(q.copiesOf(whole)[0], node.DataDir()+"/") {
			node.Kill()
			q.ok("remove", node.Name())
			break
		}
	}
	equal(q, "without a holder", q.fetched(id, "sub/é all") == whole, true)
	testnet.Await(t, "the lost copy to be made again", func() bool { return len(q.copiesOf(whole)) == 2 })

	backup, restored := filepath.Join(q.gates, "backup"), filepath.Join(q.gates, "restored")
	q.ok("backup", backup)
	for _, path := range q.copiesOf(whole) {
		q.check(os.Truncate(path, 5))
	}
	q.exits(q.Run("task", "files", id, "-o", q.t.TempDir()), 76, "every copy of the file")
	q.ok("restore", backup, "--data", restored, "--now")
	q.Mesh = testnet.Processes(t, 1, testnet.InFolder(restored))
	equal(q, "from the backup", q.fetched(id, "sub/é all") == whole, true)
}

func TestFilesThatCannotBeKeptAreRefusedByName(t *testing.T) {
	q := newQueue(t, 1)
	q.work("w", `eval "$(cat)"`)
	q.exits(q.Run("task", "wait", q.add(`ln -s /etc/hostname "$MESHD_OUT/link"`)), 1, `"link" is a link`)
	q.exits(q.Run("task", "add", "--attach", filepath.Join(q.gates, "none")), 2, "no such file")
	q.exits(q.Run("task", "add", "--attach", q.write("a/same", "1"), "--attach", q.write("b/same", "2")), 2, "two different things")
	huge := q.write("huge", "")
	q.check(os.Truncate(huge, 1<<30+1))
	q.exits(q.Run("task", "add", "--attach", huge), 2, "limit of 1 GiB")

	stored, err := q.client.Upload(t.Context(), strings.NewReader("x"), 1)
	q.check(err)
	for _, name := range []string{"../up", "/abs", "a/../../up"} {
		_, err := q.client.AddTask(t.Context(), api.NewTask{Attach: []api.File{{Name: name, Hash: stored.Hash}}})
		equal(q, name, api.CodeOf(err), api.CodeInvalid)
	}
	id, outside, dir := q.add(`mkdir "$MESHD_OUT/d"; echo x >"$MESHD_OUT/d/f"`), t.TempDir(), t.TempDir()
	q.wait(id)
	q.check(os.Symlink(outside, filepath.Join(dir, "d")))
	q.exits(q.Run("task", "files", id, "-o", dir), 1, "d/f")
	entries, err := os.ReadDir(outside)
	equal(q, "files outside", err == nil && len(entries) == 0, true)

	q.rules("file_quota: 1 KiB")
	q.exits(q.Run("task", "add", "--attach", q.write("large", strings.Repeat("x", 2000))), 75, "quota of 1.0 KiB", "file_quota")
	chatty := q.add("seq 5000")
	q.wait(chatty)
	testnet.Await(t, "the log to be cut down", func() bool { return strings.Contains(q.ok("task", "logs", chatty), "only the end of this log") })
	q.wantWords(q.ok("task", "logs", chatty), "\n5000\n")
}

func TestLogsAreFollowedFromAnyNodeAndKeptForEveryAttempt(t *testing.T) {
	q := newQueue(t, 3)
	q.work("w", `echo "out $MESHD_ATTEMPT"; until [ -e "$GATES/go" ]; do sleep 0.05; done; seq 3000 >&2; [ "$MESHD_ATTEMPT" = 2 ]`)
	id := q.add()
	follower := q.Nodes[2].Command("task", "logs", id, "-f")
	pipe, err := follower.StdoutPipe()
	q.check(err)
	q.check(follower.Start())
	lines := bufio.NewReader(pipe)
	first, _ := lines.ReadString('\n')
	equal(q, "while it runs", first, "out 1\n")
	q.open("go")
	q.wait(id) // though nobody reads on
	rest, _ := io.ReadAll(lines)
	q.check(follower.Wait())
	equal(q, "followed", first+string(rest), q.ok("task", "logs", id, "--attempt", "1")+q.ok("task", "logs", id))
	q.wantWords(string(rest), "\n3000\nout 2\n")
	q.exits(q.Run("task", "logs", id, "--attempt", "3"), 1, "no attempt 3")

	second := q.ok("task", "logs", id)
	testnet.Await(t, "the log to become a file", func() bool {
		left, _ := os.ReadDir(filepath.Join(q.Nodes[0].DataDir(), "logs"))
		return len(q.copiesOf(second)) == 2 && len(left) == 0
	})
	q.Nodes[0].Kill()
	equal(q, "without its node", q.ok("task", "logs", id), second)
}

func TestALogIsCutAtItsLimitAndSpansNest(t *testing.T) {
	q := newQueue(t, 1)
	q.work("w", `exec 2>&1; eval "$(cat)"`)
	id := q.add(`meshd task span outer model=small -- meshd task span inner -- sh -c 'exit 3'; echo "code $?"`)
	equal(q, "the result", q.wait(id), "code 3\n")
	var shown []string
	for _, span := range decode[api.Trace](q, "trace", id).Spans[2:] {
		shown = append(shown, fmt.Sprint(span.Depth, span.Kind, " ", span.Name, " ", span.State, " ", span.Attributes))
	}
	equal(q, "spans", strings.Join(shown, ", "), "2span outer failed map[model:small], 3span inner failed map[]")
	q.exits(q.Run("task", "span", "x", "--", "true"), 2, "only inside a task")

	worked := make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		worked <- q.client.Work(ctx, client.WorkerOptions{Caps: []string{"go"}}, func(a *client.Attempt) ([]byte, error) {
			_, err := a.Log().Write(bytes.Repeat([]byte{0xff}, limits.LogBytes+1))
			return nil, err
		})
	}()
	id = q.add("--needs", "go")
	q.wait(id)
	log := q.ok("task", "logs", id)
	equal(q, "the log's size", len(log), limits.LogBytes)
	q.wantWords(log[len(log)-100:], "past the limit of 8 MiB")
	stop()
	q.check(<-worked)
}

func TestASpanRunsItsCommandAsAShellWouldAndSignalsItOnce(t *testing.T) {
	q := newQueue(t, 1)
	q.work("w", `exec 2>&1; eval "$(cat)"`)
	id := q.add(`cd '` + t.TempDir() + `'
echo 'exit 5' >bare; echo '#!/absent' >orphan; chmod +x bare orphan; touch plain; mkfifo pipe
for name in bare orphan plain absent; do meshd task span x -- ./$name 2>/dev/null; echo $?; done
await() { until [ -s $1 ]; do sleep 0.01; done; }
meshd task span x -- sh -c 'cat pipe >left &'; echo running >pipe; await left; cat left
cat >counter <<'END'
trap 'echo term' TERM; trap 'echo >caught-up' USR2; trap 'exit 7' USR1
echo $$ >pid; while :; do sleep 0.01; done 2>/dev/null
END
meshd task span x -- sh counter >heard & span=$!
await pid; trap '' TERM
kill -STOP $span; kill -TERM 0; kill -USR2 $(cat pid); await caught-up; kill -CONT $span # so that two would not merge
await heard; kill -USR1 $span; wait $span; echo $?; cat heard`)
	equal(q, "the result", q.wait(id), "5\n127\n126\n127\nrunning\n7\nterm\n")
}
