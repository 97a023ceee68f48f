package recost

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

//go:embed evaluate.py
var evaluator string

// evaluateInPython leaves the meaning of expressions to the language they are written
// in. It runs them as they stand, so the files must be trusted.
func evaluateInPython(expressions []string, values domains) ([]table, error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	request, err := json.Marshal(struct {
		Expressions []string `json:"expressions"`
		Domains     domains  `json:"domains"`
	}{expressions, values})
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	python := exec.Command("python3", "-I", "-c", evaluator)
	python.Stdin, python.Stderr = bytes.NewReader(request), &stderr
	output, err := python.Output()
	if err != nil {
		return nil, fmt.Errorf("python3: %w\n%s", err, &stderr)
	}
	var replies []struct{ Scope, Costs []string }
	if err := json.Unmarshal(output, &replies); err != nil {
		return nil, fmt.Errorf("python3: %w", err)
	}
	tables := make([]table, len(replies))
	for i, reply := range replies {
		if reply.Costs == nil {
			return nil, ErrNoWCSP
		}
		tables[i] = table{reply.Scope, make([]float64, len(reply.Costs))}
		for j, cost := range reply.Costs {
			if tables[i].costs[j], err = strconv.ParseFloat(cost, 64); err != nil {
				return nil, fmt.Errorf("python3: %w", err)
			}
		}
	}
	return tables, nil
}
