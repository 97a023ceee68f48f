package place

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document reads typed values out of YAML nodes. It keeps the first mistake,
// with its line, and returns zero values from then on.
type document struct {
	name string
	err  error
}

// entry is one key of a mapping, and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func (d *document) failf(line int, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s:%d: %s", d.name, line, fmt.Sprintf(format, args...))
	}
}

// resolve follows an alias. It returns nil for a value that is left out or empty.
func (d *document) resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.err != nil || n == nil || n.ShortTag() == "!!null" {
		return nil
	}
	return n
}

// entries returns a mapping in the file's order.
func (d *document) entries(n *yaml.Node, what string) []entry {
	if n = d.resolve(n); n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		d.failf(n.Line, "%s must be a mapping, as in {name: value}", what)
		return nil
	}
	var entries []entry
	first := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			return d.merged(n, what)
		}
		e := entry{d.text(pair[0], "a key of "+what), pair[0].Line, pair[1]}
		if line, seen := first[e.key]; seen {
			d.failf(e.line, "%q is in %s twice; the first is on line %d", e.key, what, line)
		}
		first[e.key] = e.line
		entries = append(entries, e)
	}
	return entries
}

// merged leaves a mapping with "<<" to the library, which is quadratic in the keys.
func (d *document) merged(n *yaml.Node, what string) []entry {
	var values map[string]yaml.Node
	if err := n.Decode(&values); err != nil {
		d.failf(n.Line, "%s: %v", what, err)
	}
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		entries = append(entries, entry{key, value.Line, &value})
	}
	return entries
}

// fields returns a mapping that may have only the given keys.
func (d *document) fields(n *yaml.Node, what string, keys ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, e := range d.entries(n, what) {
		if !slices.Contains(keys, e.key) {
			d.failf(e.line, "unknown key %q in %s; the keys are %s", e.key, what, strings.Join(keys, ", "))
		}
		fields[e.key] = e.value
	}
	return fields
}

func (d *document) list(n *yaml.Node, what string) []*yaml.Node {
	if n = d.resolve(n); n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		d.failf(n.Line, "%s must be a list, as in [a, b]", what)
		return nil
	}
	return n.Content
}

func (d *document) text(n *yaml.Node, what string) string {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		d.failf(n.Line, "%s must be a name", what)
	}
	return n.Value
}

func (d *document) texts(n *yaml.Node, what string) []string {
	var texts []string
	for _, item := range d.list(n, what) {
		texts = append(texts, d.text(item, "each of "+what))
	}
	return texts
}

// largest keeps a number in millionths well inside an int64.
const largest = 1e12

// number reads a decimal exactly, in millionths.
func (d *document) number(n *yaml.Node, what string) int64 {
	line := n.Line
	if n = d.resolve(n); n == nil {
		d.failf(line, "%s needs a number", what)
		return 0
	}
	rough, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || math.IsNaN(rough) || math.Abs(rough) > largest {
		d.failf(line, "%s must be a plain number such as 2 or 0.5, up to %g, not %.40q", what, largest, cmp.Or(n.Value, "a list or mapping"))
		return 0
	}
	exact, ok := new(big.Rat).SetString(n.Value)
	if !ok || !exact.Mul(exact, big.NewRat(Scale, 1)).IsInt() {
		d.failf(line, "%s has more than six decimal places: %.40q", what, n.Value)
		return 0
	}
	return exact.Num().Int64()
}

// amount reads a number that cannot be negative.
func (d *document) amount(n *yaml.Node, what string) int64 {
	amount := d.number(n, what)
	if amount < 0 {
		d.failf(n.Line, "%s cannot be negative", what)
	}
	return amount
}
