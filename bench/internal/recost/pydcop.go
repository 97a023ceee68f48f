package recost

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// pydcopTolerance allows for sums taken in another order, or in millionths.
const pydcopTolerance = 1e-6

type pydcop struct {
	maximise    bool
	names       []string // sorted
	domains     domains
	expressions []string
	listings    []listing
}

// domains gives each variable's values.
type domains map[string][]scalar

// scalar is a domain's value, with the YAML tag that decides its type in Python.
type scalar struct {
	Tag  string `json:"tag"`
	Text string `json:"text"`
}

func (s scalar) is(text string) bool {
	if s.Tag == "!!int" || s.Tag == "!!float" {
		mine, _ := strconv.ParseFloat(s.Text, 64)
		other, err := strconv.ParseFloat(text, 64)
		return err == nil && mine == other
	}
	return s.Text == text || s.Tag == "!!bool" && strings.EqualFold(s.Text, text)
}

type pydcopFile struct {
	Objective string
	Domains   map[string]struct{ Values []yaml.Node }
	Variables map[string]struct {
		Domain       string
		CostFunction string `yaml:"cost_function"`
	}
	Constraints map[string]pydcopConstraint
}

type pydcopConstraint struct {
	Type, Function, Source string
	Variables, Values      yaml.Node
	Default                *float64
}

func parsePyDCOP(text string) (Problem, error) {
	var file pydcopFile
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return nil, err
	}
	p := &pydcop{maximise: file.Objective == "max", names: slices.Sorted(maps.Keys(file.Variables)), domains: domains{}}
	for _, name := range p.names {
		variable := file.Variables[name]
		if p.domains[name] = scalars(file.Domains[variable.Domain].Values); len(p.domains[name]) == 0 {
			return nil, fmt.Errorf("variable %s has no values", name)
		}
		if variable.CostFunction != "" {
			p.expressions = append(p.expressions, variable.CostFunction)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Constraints)) {
		if err := p.add(file.Constraints[name]); err != nil {
			return nil, fmt.Errorf("constraint %s: %w", name, err)
		}
	}
	return p, nil
}

func scalars(nodes []yaml.Node) (values []scalar) {
	for _, node := range nodes {
		var low, high int
		if _, err := fmt.Sscanf(strings.Replace(node.Value, "..", " .. ", 1), "%d .. %d", &low, &high); err != nil {
			values = append(values, scalar{node.ShortTag(), node.Value})
			continue
		}
		for value := low; value <= high; value++ {
			values = append(values, scalar{"!!int", strconv.Itoa(value)})
		}
	}
	return values
}

func (p *pydcop) add(constraint pydcopConstraint) error {
	switch {
	case constraint.Source != "":
		return errors.New("source names external Python")
	case constraint.Type == "intention":
		p.expressions = append(p.expressions, constraint.Function)
		return nil
	case constraint.Type == "extensional":
		parsed, err := parseListing(constraint)
		p.listings = append(p.listings, parsed)
		return err
	}
	return fmt.Errorf("unknown type %q", constraint.Type)
}

// tables costs every constraint on every tuple of the given values.
func (p *pydcop) tables(values domains) ([]table, error) {
	tables, err := evaluateInPython(p.expressions, values)
	if err != nil {
		return nil, err
	}
	for _, listed := range p.listings {
		next, err := listed.table(values)
		if err != nil {
			return nil, err
		}
		tables = append(tables, next)
	}
	return tables, nil
}

func (p *pydcop) Score(assignment Assignment) (Score, error) {
	if len(assignment) != len(p.names) {
		return Score{}, fmt.Errorf("%d values for %d variables", len(assignment), len(p.names))
	}
	chosen := domains{}
	for _, name := range p.names {
		i := slices.IndexFunc(p.domains[name], func(s scalar) bool { return s.is(assignment[name]) })
		if i < 0 {
			return Score{}, fmt.Errorf("variable %s has %q, which is not in its domain", name, assignment[name])
		}
		chosen[name] = p.domains[name][i : i+1]
	}
	tables, err := p.tables(chosen)
	if err != nil {
		return Score{}, err
	}
	total := 0.0
	for _, only := range tables {
		total += only.costs[0]
	}
	if math.IsInf(total, 0) || math.IsNaN(total) {
		return Score{}, nil
	}
	return Score{Cost: new(big.Rat).SetFloat64(total), tolerance: pydcopTolerance}, nil
}
