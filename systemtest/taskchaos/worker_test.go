package taskchaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"meshd/api"
	"meshd/testnet"
	"meshd/testnet/taskcheck"
)

// script is every task's command. All attempts append to one file, whose order is
// the clock: an attempt was live from its first line to its last. While its worker is
// held, it saves a checkpoint and then shows that it lives until something stops it.
const script = `
read -r lock
say() { echo "$1 $MESHD_TASK $MESHD_ATTEMPT $MESHD_FENCE $lock ${MESHD_CHECKPOINT:--} $MESHD_WORKER" >>trail; }
say start
if [ -e "hold-$MESHD_WORKER" ]; then
	say saving
	meshd task checkpoint "saved-$MESHD_FENCE" >/dev/null && say saved
	while [ -e "hold-$MESHD_WORKER" ]; do say held; sleep 0.05; done
fi
say end
printf "result-$MESHD_FENCE"`

// none stands for an empty field in the trail.
const none = "-"

// worker is a `meshd work` that keeps its name and its log across restarts.
type worker struct {
	*site
	name string
	node *testnet.Node
	cmd  *exec.Cmd
}

func (w *worker) start() {
	log, err := os.OpenFile(w.path(w.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(w.t, err)
	w.cmd = w.mesh.Command("work", "--json", "--as", w.name, "--slots=2", "--ttl=4s", "--", "sh", "-c", script)
	w.cmd.Env = append(w.cmd.Env, "MESHD_ADDR="+w.relays.addrs[w.node.Name()])
	w.cmd.Dir, w.cmd.Stderr = w.dir, log
	check(w.t, errors.Join(w.cmd.Start(), log.Close()))
}

func (w *worker) kill() {
	_ = w.cmd.Process.Kill() // it may be dead already
	_ = w.cmd.Wait()
}

func (w *worker) hold() { check(w.t, os.WriteFile(w.path("hold-"+w.name), nil, 0o600)) }

func (w *worker) release() { check(w.t, os.Remove(w.path("hold-"+w.name))) }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) read(name string) []byte {
	text, err := os.ReadFile(s.path(name))
	if !errors.Is(err, os.ErrNotExist) {
		check(s.t, err)
	}
	return text
}

// trail is what the attempts have written so far.
type trail struct {
	bytes int // that have been read
	lines int
	runs  map[api.Fence]*taskcheck.Run
	// latest is each task's highest fence, and held each worker's last attempt to be held.
	latest map[api.TaskID]api.Fence
	held   map[string]*taskcheck.Run
}

func (s *site) readTrail() *trail {
	t := &s.trail
	for line := range strings.Lines(string(s.read("trail")[t.bytes:])) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		t.bytes, t.lines = t.bytes+len(line), t.lines+1
		var event, lock, resumed, worker string
		seen := taskcheck.Run{Start: taskcheck.Moment(t.lines)}
		_, err := fmt.Sscan(line, &event, &seen.Task, &seen.Number, &seen.Fence, &lock, &resumed, &worker)
		check(s.t, err)
		if event == "start" {
			if t.runs[seen.Fence] != nil {
				s.t.Errorf("%v was started twice", t.runs[seen.Fence])
			}
			seen.Locks, seen.Resumed = strings.Fields(strings.TrimPrefix(lock, none)), strings.TrimPrefix(resumed, none)
			t.runs[seen.Fence], t.latest[seen.Task] = &seen, max(t.latest[seen.Task], seen.Fence)
		}
		t.note(t.runs[seen.Fence], event, worker)
	}
	return t
}

func (t *trail) note(run *taskcheck.Run, event, worker string) {
	run.End = taskcheck.Moment(t.lines)
	switch event {
	case "saving":
		run.Unsure = fmt.Sprint("saved-", run.Fence)
	case "saved":
		run.Saved, run.Unsure = run.Unsure, ""
	case "held":
		t.held[worker] = run
	case "end":
		run.Result = fmt.Sprint("result-", run.Fence)
	}
}
