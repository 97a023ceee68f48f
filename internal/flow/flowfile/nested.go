package flowfile

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/base/yamldoc"
	"meshd/internal/flow/taskfile"
	"meshd/internal/state/journal"
)

// Sources give what a file names. Flow and Attach take a path from the outermost file's folder.
type Sources struct {
	LockName taskfile.LockNamer
	Flow     func(path string) (text string, err error)
	Attach   func(path string) ([]api.File, error)
	Top      string // the mesh's name for the project's top folder; empty if its ID has no slash
}

// family is a flow and those within it. Each file is read once, however many steps name it.
type family struct {
	Sources
	parse  func(name, text string) (*yamldoc.Document, *yamldoc.Node)
	byPath map[string]*Definition
	open   []string // the paths that are being read, outermost first
	bytes  int
	all    []*Definition
	topics []string
	newer  bool // some file has a key that came with mesh version 4
}

// Wait is what a step that does no work waits for.
type Wait struct {
	Event   string
	Timeout time.Duration // zero for none
}

// pathOf resolves what a file says against its own folder.
func (r *reader) pathOf(written string) string {
	if path.IsAbs(written) || len(r.open) == 0 {
		return path.Clean(written)
	}
	return path.Join(path.Dir(r.open[len(r.open)-1]), written)
}

func (r *reader) attachments(n *yamldoc.Node) (files []api.File) {
	for _, written := range taskfile.Attachments(r.Document, n) {
		some, err := r.Attach(r.pathOf(written))
		r.check(n.Line, err)
		if files = append(files, some...); len(files) > limits.FilesPerTask {
			break // which the check of the task refuses
		}
	}
	return files
}

func (r *reader) subFlow(n *yamldoc.Node) *Definition {
	at := r.pathOf(r.Text(n, "flow"))
	switch {
	case r.Err() != nil:
		return nil
	case slices.Contains(r.open, at):
		r.Failf(n.Line, "the flow would be within itself: %.500s", strings.Join(append(r.open, at), " has "))
		return nil
	case r.byPath[at] == nil && len(r.open) < limits.FlowDepth:
		text, err := r.Flow(at)
		if r.open = append(r.open, at); err == nil {
			r.byPath[at], err = r.read(at, text)
		}
		r.open = r.open[:len(r.open)-1]
		r.check(n.Line, err)
	}
	if inner := r.byPath[at]; inner == nil || len(r.open)+inner.depth >= limits.FlowDepth {
		r.Failf(n.Line, "flows are within each other deeper than the limit of %d", limits.FlowDepth)
	}
	return r.byPath[at]
}

func (r *reader) wait(n *yamldoc.Node) *Wait {
	f := r.Fields(n, "wait", "event", "timeout")
	r.RefuseBlanks(f)
	wait := &Wait{Event: r.Scalar(f["event"], "event")}
	if wait.Event == "" || taskfile.LooksComputed(wait.Event) {
		r.Failf(n.Line, "wait needs a plain topic, as in wait: {event: build.done, timeout: 1h}")
	}
	r.check(n.Line, journal.CheckTopic(wait.Event))
	if timeout := r.Duration(f["timeout"], "timeout"); timeout != nil {
		if wait.Timeout = *timeout; *timeout <= 0 || *timeout > limits.TaskDelay {
			r.Failf(f["timeout"].Line, "the timeout must be above 0, and within the limit of %.0f days", limits.TaskDelay.Hours()/24)
		}
	}
	r.topics = append(r.topics, wait.Event)
	return wait
}

// The keys that a step may have in place of a worker, each with those that go with it.
var (
	waitKeys = []string{"wait", "after", "when", "board", "optional"}
	flowKeys = []string{"flow", "after", "when", "board", "optional", "each", "at_once", "payload", "input", "budget", "attach"}
)

// workless reads the keys of a step that no worker does.
func (r *reader) workless(step *Step, f fields) {
	allowed := flowKeys
	switch {
	case f["wait"] != nil:
		step.Wait, allowed = r.wait(f["wait"]), waitKeys
	case f["flow"] != nil:
		if step.Flow = r.subFlow(f["flow"]); step.Flow != nil && step.Flow.Budget != nil {
			step.Spec.Budget = new(min(*step.Flow.Budget, *cmp.Or(step.Spec.Budget, step.Flow.Budget)))
		}
	default:
		return
	}
	for _, key := range stepKeys {
		if f[key] != nil && !slices.Contains(allowed, key) {
			r.Failf(f[key].Line, "%s would have no effect beside %s, which takes only %s", key, allowed[0], strings.Join(allowed[1:], ", "))
		}
	}
}

// Within returns the flow that some steps lead to, each within the last.
func (d *Definition) Within(steps []string) *Definition {
	for _, name := range steps {
		d = d.Step(name).Flow
	}
	return d
}

// checkGangs has a gang's steps start in one move, each as one task for each item.
func (r *reader) checkGangs(d *Definition) {
	first := map[string]*Step{}
	for _, step := range d.Steps {
		gang := step.Spec.Gang
		first[gang] = cmp.Or(first[gang], step)
		switch {
		case gang == "":
		case step.Guarded() || step.AtOnce > 0:
			r.Failf(step.line, "step %q is in a gang, so it can have no at_once, schema, check, review or approval; put those on a step beside it", step.Name)
		case !slices.Equal(step.After, first[gang].After):
			r.Failf(step.line, "steps %q and %q are in the gang %s, so they need the same after", first[gang].Name, step.Name, gang)
		}
	}
}
