package flow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"meshd/api"
	"meshd/internal/base/codec"
	"meshd/internal/base/filename"
	"meshd/internal/base/limits"
	"meshd/internal/base/project"
	"meshd/internal/flow/flowfile"
	"meshd/internal/state/tasks"
)

// Read parses a stored plan.
func Read(name string, plan *tasks.Plan) (*flowfile.Definition, error) {
	return flowfile.ParseStored(cmp.Or(name, "flow"), plan.File, sourcesIn(plan))
}

// Admit makes the plan of a new flow, and refuses more than Read does.
func Admit(request api.FlowRequest) (plan tasks.Plan, _ *flowfile.Definition, _ error) {
	plan = tasks.Plan{File: request.File, Paths: inOrder(request.Paths), Flows: inOrder(request.Flows)}
	for _, path := range slices.Sorted(maps.Keys(request.Attach)) {
		files, err := filename.Clean(request.Attach[path])
		if err != nil {
			return plan, nil, err
		}
		plan.Attached = append(plan.Attached, tasks.Attachment{Path: path, Files: files})
	}
	definition, err := flowfile.Parse(cmp.Or(request.Name, "flow"), plan.File, sourcesIn(&plan))
	if err != nil {
		return plan, nil, err
	}
	if plan.Topics = definition.Topics; len(plan.Flows) >= len(definition.All) {
		return plan, nil, invalid("flows has a file that no step names")
	}
	return plan, definition, tasks.CheckLength("list of paths", codec.MustMarshal(plan.Paths), limits.FlowFileBytes)
}

func inOrder(pairs map[string]string) (labels []tasks.Label) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		labels = append(labels, tasks.Label{Key: key, Value: pairs[key]})
	}
	return labels
}

func sourcesIn(plan *tasks.Plan) flowfile.Sources {
	paths := map[string]string{}
	for _, path := range plan.Paths {
		paths[path.Key] = path.Value
	}
	top := paths[project.TopKey]
	delete(paths, project.TopKey) // it is no lock's name
	return flowfile.Sources{
		Top: top,
		LockName: func(lock string) (string, error) {
			if project.IsPath(lock) && paths[lock] == "" {
				return "", fmt.Errorf("the lock %.100q is a path; give the mesh's name for it in paths", lock)
			}
			return cmp.Or(paths[lock], lock), nil
		},
		Flow: func(path string) (string, error) {
			if at, found := slices.BinarySearchFunc(plan.Flows, path, func(l tasks.Label, path string) int { return cmp.Compare(l.Key, path) }); found {
				return plan.Flows[at].Value, nil
			}
			return "", fmt.Errorf("the request lacks the flow %.100q; give its text in flows", path)
		},
		Attach: func(path string) ([]api.File, error) {
			if at, found := slices.BinarySearchFunc(plan.Attached, path, func(a tasks.Attachment, path string) int { return cmp.Compare(a.Path, path) }); found {
				return plan.Attached[at].Files, nil
			}
			return nil, fmt.Errorf("the request lacks the files of %.100q; upload them, and list them in attach", path)
		},
	}
}
