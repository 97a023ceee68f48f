package recost

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Toulbar2 runs that solver with its default options, and scores its last solution
// from the original file. The limit is rounded up to whole seconds of processor time,
// and leaves out the conversion. Finding nothing gives an infeasible score.
func Toulbar2(ctx context.Context, problem Problem, limit time.Duration) (Score, error) {
	text, err := problem.WCSP()
	if err != nil {
		return Score{}, err
	}
	dir, err := os.MkdirTemp("", "meshd-bench-")
	if err != nil {
		return Score{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "problem.wcsp")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return Score{}, err
	}
	output, err := exec.CommandContext(ctx, "toulbar2", path, "-s", fmt.Sprintf("-timer=%.0f", math.Ceil(limit.Seconds()))).Output()
	if err != nil {
		return Score{}, fmt.Errorf("toulbar2: %w", err)
	}
	indexes := lastSolution(string(output))
	if indexes == nil {
		return Score{}, nil
	}
	assignment, err := problem.Decode(indexes)
	if err != nil {
		return Score{}, fmt.Errorf("toulbar2: %w", err)
	}
	return problem.Score(assignment)
}

// lastSolution finds the last line of values that follows a "New solution" line.
func lastSolution(output string) (indexes []int) {
	announced := false
	for line := range strings.Lines(output) {
		in := tokens{rest: strings.Fields(line)}
		if values := in.list(int64(len(in.rest))); announced && in.err == nil && values != nil {
			indexes = values
		}
		announced = strings.HasPrefix(line, "New solution:")
	}
	return indexes
}
