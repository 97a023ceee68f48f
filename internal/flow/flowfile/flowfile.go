// Package flowfile reads a flow's file, and finds by line all that can be found
// wrong before anything runs. Running flows keep their text, so ParseStored must go on
// accepting whatever a release has accepted, and newer refusals are for Parse alone.
package flowfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/base/meshversion"
	"meshd/internal/base/project"
	"meshd/internal/base/yamldoc"
	"meshd/internal/flow/taskfile"
	"meshd/internal/state/tasks"
)

// Definition is a flow's file. It is safe for concurrent use.
type Definition struct {
	Budget *api.Amount
	// Steps has each step after those that it waits for, and otherwise in the file's order.
	Steps []*Step
	// Folder and Top are the mesh's names for ./ and for its project's top, if computed locks need them.
	Folder, Top string

	// These are set for the outermost flow, and cover those within it.
	All    []*Definition
	Topics []string            // that steps wait for, sorted
	Since  meshversion.Version // that it needs; zero for the oldest

	depth int // of the flows within it

	byName map[string]*Step
}

// Step returns the step with a name, or nil.
func (d *Definition) Step(name string) *Step { return d.byName[name] }

type reader struct {
	*yamldoc.Document

	*family
	folder     string
	dataBytes  int // which aliases can make many times the file's
	schemas    schemaSize
	references []reference
}

// reference is a step's mention of another, to be checked once all are known.
type reference struct {
	from *Step
	to   string
	line int
	key  string // after, with, apart, or the key of an expression
}

// Parse reads the file of a new flow.
func Parse(name, text string, sources Sources) (*Definition, error) {
	return (&family{Sources: sources, parse: yamldoc.Parse}).readOutermost(name, text)
}

// ParseStored reads the file of a flow that has started.
func ParseStored(name, text string, sources Sources) (*Definition, error) {
	return (&family{Sources: sources, parse: yamldoc.ParseStored}).readOutermost(name, text)
}

func (f *family) readOutermost(name, text string) (*Definition, error) {
	f.byPath = map[string]*Definition{}
	d, err := f.read(name, text)
	if err != nil {
		return nil, err
	}
	if d.All, d.Topics = f.all, slices.Compact(slices.Sorted(slices.Values(f.topics))); f.newer {
		d.Since = 4
	}
	return d, nil
}

func (f *family) read(name, text string) (*Definition, error) {
	if err := tasks.CheckLength("flow's file", text, limits.FlowFileBytes); err != nil {
		return nil, err
	}
	if f.bytes += len(text); f.bytes > limits.FlowFileBytes {
		return nil, api.Errorf(api.CodeInvalid, "with %s, the flow's files pass the limit of %d MiB together", name, limits.FlowFileBytes>>20)
	}
	doc, root := f.parse(name, text)
	r := &reader{Document: doc, family: f}
	fields := r.Fields(root, "a flow", "budget", "steps")
	r.RefuseBlanks(fields, "steps")
	d := &Definition{Budget: taskfile.Budget(doc, fields["budget"]), byName: map[string]*Step{}}
	for _, entry := range r.Entries(fields["steps"], "steps") {
		if len(d.Steps) == limits.FlowSteps {
			r.Failf(entry.Line, "more than the limit of %d steps; use each for many of a kind", limits.FlowSteps)
			break
		}
		step := r.step(entry)
		d.Steps, d.byName[step.Name] = append(d.Steps, step), step
		if step.Flow != nil {
			d.depth = max(d.depth, step.Flow.depth+1)
		}
	}
	if len(d.Steps) == 0 {
		r.Failf(1, "no steps; name some, as in steps: {build: {needs: [build]}}")
	}
	if r.link(d); r.Err() == nil && !r.Stored() {
		r.refuseIdleBonds(d)
		r.checkGangs(d)
	}
	if err := r.Err(); err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	d.Folder, d.Top, f.all = r.folder, cmp.Or(f.Top, project.PlainTop(r.folder)), append(f.all, d)
	return d, nil
}

// link checks what steps say of each other, and puts them in order.
func (r *reader) link(d *Definition) {
	names := slices.Sorted(maps.Keys(d.byName))
	for _, ref := range r.references {
		if d.Step(ref.to) == nil {
			r.Failf(ref.line, "%s of step %q names the unknown step %.100q%s", ref.key, ref.from.Name, ref.to, yamldoc.DidYouMean(ref.to, names))
		}
	}
	if r.Err() != nil || !r.acyclic(d) {
		return
	}
	d.order()
	for _, ref := range r.references {
		switch other := d.Step(ref.to); {
		case ref.key == "with" || ref.key == "apart":
			if other == ref.from || other.Each != nil || ref.from.Each != nil {
				r.Failf(ref.line, "%s of step %q must name another step, and neither may have each", ref.key, ref.from.Name)
			} else if other.Flow != nil || other.Wait != nil {
				r.Failf(ref.line, "%s of step %q names %q, which no worker does", ref.key, ref.from.Name, ref.to)
			}
		case !ref.from.Sees[ref.to] && (ref.key != undoInput || other != ref.from):
			r.Failf(ref.line, "%s of step %q reads the result of %q, but does not wait for it; add that to its after", ref.key, ref.from.Name, ref.to)
		}
	}
}

func (r *reader) acyclic(d *Definition) bool {
	place := map[string]int{}
	for i, step := range d.Steps {
		place[step.Name] = i
	}
	cycle := tasks.FindCycle(len(d.Steps), func(i int) (before []int) {
		for _, name := range d.Steps[i].After {
			before = append(before, place[name])
		}
		return before
	})
	if cycle == nil {
		return true
	}
	var names []string
	for _, i := range append(cycle, cycle[0]) {
		names = append(names, d.Steps[i].Name)
	}
	r.Failf(d.Steps[cycle[0]].line, "a cycle, so none of its steps could start: %.1000s", strings.Join(names, " after "))
	return false
}

func (d *Definition) order() {
	var ordered []*Step
	var visit func(step *Step)
	visit = func(step *Step) {
		if step.Sees != nil {
			return
		}
		step.Sees = map[string]bool{}
		for _, name := range step.After {
			if visit(d.Step(name)); !step.Sees[name] {
				maps.Copy(step.Sees, d.Step(name).Sees)
				step.Sees[name] = true
			}
		}
		ordered = append(ordered, step)
	}
	for _, step := range d.Steps {
		visit(step)
	}
	d.Steps = ordered
}
