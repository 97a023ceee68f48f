// Package place reads placement files: hosts, tasks, and what it costs to put
// tasks together or apart. Each task is a variable whose values are host names.
package place

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"meshd/constraints"
	"meshd/internal/limits"
)

// Scale is how many of the problem's units of cost make one of the file's.
const Scale = 1_000_000

// Decimal writes a cost of the problem in the file's units, exactly.
func Decimal(cost int64) string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(cost, Scale).FloatString(6), "0"), ".")
}

// Node is a host for files that list none. It has no limit on capacity.
type Node struct {
	Name   string
	Labels []string // "key" or "key=value"
	Down   bool     // a file may name it, but it takes no task
}

// Placement is a file, ready to solve.
type Placement struct {
	Problem *constraints.Problem
	// Impossible holds proofs, found without a search, that no placement keeps
	// every hard constraint. Each names the task or capacity at fault.
	Impossible []string
}

// Read reads a placement file. Errors begin with name and the line.
func Read(name string, r io.Reader, nodes []Node) (*Placement, error) {
	root, err := parse(name, r)
	if err != nil {
		return nil, err
	}
	f := file{document: document{name: name}, hostAt: map[string]int{}, taskAt: map[string]int{}}
	f.read(root, nodes)
	if f.err != nil {
		return nil, f.err
	}
	problem := f.model()
	if err := problem.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Placement{Problem: problem, Impossible: f.obstacles()}, nil
}

var libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parse(name string, r io.Reader) (*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(r); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			where := name
			if match := libraryPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
				where += ":" + match[1]
			}
			cause := libraryPrefix.ReplaceAllString(err.Error(), "")
			if strings.Contains(cause, "cannot start any token") {
				cause += " (indent with spaces, not tabs; quote a name that starts with @ or `)"
			}
			return nil, fmt.Errorf("%s: not valid YAML: %s", where, cause)
		}
		if doc.Content[0].ShortTag() != "!!null" {
			roots = append(roots, doc.Content[0])
		}
	}
	switch len(roots) {
	case 0:
		return nil, fmt.Errorf("%s:1: the file is empty; it needs a tasks mapping", name)
	case 1:
		return roots[0], nil
	default:
		return nil, fmt.Errorf("%s:%d: a second YAML document; a placement is one", name, roots[1].Line)
	}
}

// file is a placement as written, with numbers in millionths.
type file struct {
	document
	hosts           []host
	tasks           []task
	hostAt, taskAt  map[string]int // -1 for a node that is down
	resources       []string       // that some host limits
	crowding        int64
	together, apart []group
}

type host struct {
	name     string
	capacity map[string]int64 // a resource left out is unlimited
	labels   map[string]bool
}

type task struct {
	name  string
	uses  map[string]int64
	needs []string
	costs map[int]int64 // by host
	hosts []int         // its domain; never empty
}

type group struct {
	line  int
	tasks []int
	cost  int64 // for each pair; constraints.Forbidden if the rule is hard
}

func (f *file) read(root *yaml.Node, nodes []Node) {
	top := f.fields(root, "the file", "hosts", "tasks", "crowding", "together", "apart")
	if f.resolve(top["hosts"]) == nil {
		f.useNodes(nodes)
	}
	for _, e := range f.entries(top["hosts"], "hosts") {
		f.readHost(e)
	}
	if f.resolve(top["tasks"]) == nil {
		f.failf(root.Line, "no tasks; add some, as in tasks: {t1: {}}")
	}
	if len(f.hosts) == 0 {
		f.failf(root.Line, "no hosts; list them under hosts, or leave that out and solve on a mesh to use its nodes")
	}
	tasks := f.entries(top["tasks"], "tasks")
	if len(tasks)*len(f.hosts) > limits.MaxProblemSize {
		f.failf(root.Line, "%d tasks times %d hosts is past the limit of %d", len(tasks), len(f.hosts), limits.MaxProblemSize)
	}
	for _, e := range tasks {
		f.readTask(e)
	}
	if f.resolve(top["crowding"]) != nil {
		f.crowding = f.amount(top["crowding"], "crowding")
	}
	f.together = f.readGroups(top["together"], "together")
	f.apart = f.readGroups(top["apart"], "apart")
}

func (f *file) useNodes(nodes []Node) {
	for _, node := range nodes {
		if _, known := f.hostAt[node.Name]; !node.Down {
			f.addHost(host{name: node.Name}, node.Labels)
		} else if !known {
			f.hostAt[node.Name] = -1
		}
	}
}

func (f *file) addHost(h host, labels []string) {
	h.labels = map[string]bool{}
	for _, label := range labels {
		key, _, _ := strings.Cut(label, "=")
		h.labels[label], h.labels[key] = true, true
	}
	f.hostAt[h.name] = len(f.hosts)
	f.hosts = append(f.hosts, h)
}

func (f *file) readHost(e entry) {
	what := fmt.Sprintf("host %q", e.key)
	fields := f.fields(e.value, what, "capacity", "labels")
	h := host{name: e.key, capacity: map[string]int64{}}
	for _, limit := range f.entries(fields["capacity"], "the capacity of "+what) {
		h.capacity[limit.key] = f.amount(limit.value, fmt.Sprintf("%q of %s", limit.key, what))
		if !f.limited(limit) {
			f.resources = append(f.resources, limit.key)
		}
	}
	f.addHost(h, f.texts(fields["labels"], "the labels of "+what))
}

// limited reports whether some host limits a resource. A name that differs only
// in case is a mistake, which would otherwise pass as an unlimited resource.
func (f *file) limited(resource entry) bool {
	for _, known := range f.resources {
		if strings.EqualFold(known, resource.key) {
			if known != resource.key {
				f.failf(resource.line, "resource %q is spelled %q elsewhere; use one spelling", resource.key, known)
			}
			return true
		}
	}
	return false
}

func (f *file) readTask(e entry) {
	what := fmt.Sprintf("task %q", e.key)
	fields := f.fields(e.value, what, "uses", "needs", "cost")
	t := task{name: e.key, uses: map[string]int64{}, costs: map[int]int64{}, needs: f.texts(fields["needs"], "the needs of "+what)}
	for _, use := range f.entries(fields["uses"], "the uses of "+what) {
		if amount := f.amount(use.value, fmt.Sprintf("%q of %s", use.key, what)); f.limited(use) {
			t.uses[use.key] = amount
		}
	}
	for _, cost := range f.entries(fields["cost"], "the cost of "+what) {
		h, known := f.hostAt[cost.key]
		if !known {
			f.failf(cost.line, "%s has a cost for %q, which is not a host", what, cost.key)
		}
		t.costs[h] = f.number(cost.value, fmt.Sprintf("the cost of %s on %q", what, cost.key))
	}
	f.taskAt[t.name] = len(f.tasks)
	f.tasks = append(f.tasks, t)
}

func (f *file) readGroups(n *yaml.Node, what string) []group {
	var groups []group
	pairs := 0
	for _, item := range f.list(n, what) {
		fields := f.fields(item, "an item of "+what, "tasks", "cost")
		g := group{line: item.Line, cost: constraints.Forbidden}
		if fields["cost"] != nil {
			g.cost = f.number(fields["cost"], "the cost of "+what)
		}
		named := map[string]bool{}
		for _, member := range f.list(fields["tasks"], "the tasks of "+what) {
			name := f.text(member, "a task of "+what)
			t, known := f.taskAt[name]
			if !known {
				f.failf(member.Line, "%s names %q, which is not a task", what, name)
			} else if named[name] {
				f.failf(member.Line, "%s names %q twice", what, name)
			}
			named[name] = true
			g.tasks = append(g.tasks, t)
		}
		if len(g.tasks) < 2 || len(g.tasks) > limits.MaxGroupTasks {
			f.failf(item.Line, "an item of %s needs 2 to %d tasks, as in {tasks: [t1, t2]}", what, limits.MaxGroupTasks)
		}
		if pairs += len(g.tasks) * (len(g.tasks) - 1) / 2; pairs > limits.MaxFactors {
			f.failf(item.Line, "%s makes more than %d pairs of tasks", what, limits.MaxFactors)
		}
		groups = append(groups, g)
	}
	return groups
}
