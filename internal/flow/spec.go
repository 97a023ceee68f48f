package flow

import (
	"cmp"
	"slices"

	"meshd/api"
	"meshd/dmutex"
	"meshd/internal/base/expr"
	"meshd/internal/base/limits"
	"meshd/internal/base/project"
	"meshd/internal/flow/flowfile"
	"meshd/internal/state/tasks"
)

// payload works out a job's. usual is for one that states none.
func (l *launcher) payload(job *flowfile.Job, scope *expr.Session, usual []byte) ([]byte, error) {
	payload := usual
	if job.Input != nil {
		value, err := scope.Value(l.ctx, job.Input)
		if err != nil {
			return nil, blame("input", err)
		}
		payload = value.Payload()
	} else if job.HasPayload {
		payload = job.Spec.Payload
	}
	return payload, tasks.CheckLength("input", payload, limits.ValueBytes)
}

// spec works out a job's payload and locks.
func (l *launcher) spec(job *flowfile.Job, name string, scope *expr.Session, usual []byte) (spec tasks.Spec, _ error) {
	payload, err := l.payload(job, scope, usual)
	if err != nil {
		return spec, err
	}
	if spec, err = routed(l.mesh, job, name, payload); err == nil && len(job.Locks) > 0 {
		spec.Locks, err = l.locks(job, scope)
	}
	return spec, cmp.Or(err, l.mesh.checkTask(&spec))
}

func routed(mesh Mesh, job *flowfile.Job, name string, payload []byte) (tasks.Spec, error) {
	spec := job.Spec
	if spec.Name, spec.Payload = name, payload; len(spec.Needs) > 0 {
		return spec, nil
	}
	route, err := mesh.Route(&spec)
	if spec.Needs = route.Needs; !job.HasPriority {
		spec.Priority = route.Priority
	}
	return spec, err
}

func (l *launcher) locks(job *flowfile.Job, scope *expr.Session) ([]string, error) {
	names := slices.Clone(job.Spec.Locks)
	for _, program := range job.Locks {
		values, err := scope.Outputs(l.ctx, program, limits.NamesPerLock)
		if err != nil {
			return nil, blame("lock", err)
		}
		count := len(names) + len(values)
		if len(values) == 1 && values[0].IsList() {
			count, values = len(names)+values[0].Length, values[0].Items
		}
		if count > limits.TasksPerAdd { // too many to have been sent
			return nil, invalid("%d names are over the limit of %d for one lock", count, limits.NamesPerLock)
		}
		for _, value := range values {
			if !value.IsText() {
				return nil, invalid("lock must give names, and gave %.100s", value.JSON())
			}
			name, err := project.Within(l.Top, l.Folder, string(value.Bytes))
			if err != nil {
				return nil, err
			}
			if names = append(names, name); len(name) > limits.NameBytes {
				return dmutex.CleanNames(names) // which refuses it, before more such are made
			}
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return dmutex.CleanNames(names)
}

// bondsOf ties a step to those that started before it, whichever of the two names the other.
func (l *launcher) bondsOf(step *progress) (bonds []tasks.DraftBond) {
	if step.Each != nil {
		return nil
	}
	for _, other := range l.steps {
		for i, given := range [][]api.Bond{step.With, step.Apart, other.With, other.Apart} {
			named := []string{other.Name, step.Name}[i/2]
			at := slices.IndexFunc(given, func(b api.Bond) bool { return b.Task == named })
			if at < 0 {
				continue
			}
			if ref, started := l.refTo(other); started {
				bonds = append(bonds, tasks.DraftBond{To: ref, Apart: i%2 == 1, Cost: tasks.CostOf(given[at])})
			}
			break
		}
	}
	return bonds
}

func (l *launcher) refTo(step *progress) (ref tasks.Ref, started bool) {
	if len(step.work) > 0 {
		return tasks.Ref{ID: step.work[0].ID}, true
	}
	at := slices.IndexFunc(l.move.Add, func(launch tasks.Launch) bool { return launch.Role.Step == step.Name })
	return tasks.Ref{Draft: at}, at >= 0
}
