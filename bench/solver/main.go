// Command solver is `make bench`: it solves the files of optima.tsv on three real
// nodes, re-costs every answer, and prints a table and the targets. It fails on a
// wrong answer, not on a missed target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"meshd/bench/internal/rig"
	"meshd/testnet"
)

const nodes = 3

type options struct {
	data, sets, files, algorithm string
	seeds                        int
	timeout                      time.Duration
	toulbar2                     bool
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", "../shared/data", "the folder that holds optima.tsv")
	flag.StringVar(&o.sets, "sets", "", "comma-separated sets: pydcop, dimacs, gap, wcsp")
	flag.StringVar(&o.files, "files", "", "comma-separated files, with or without folder and extension; with neither -sets nor -files, all")
	flag.StringVar(&o.algorithm, "algo", "auto", "the algorithm")
	flag.IntVar(&o.seeds, "seeds", 3, "solve with the seeds from 1 to this")
	flag.DurationVar(&o.timeout, "timeout", 10*time.Second, "for each solve")
	flag.BoolVar(&o.toulbar2, "toulbar2", true, "give toulbar2 the same time, if it is installed")
	flag.Parse()
	os.Exit(rig.Main(o.run))
}

func (o options) run(ctx context.Context) error {
	if o.seeds < 1 || o.timeout < time.Millisecond {
		return errors.New("SEEDS and TIMEOUT must be positive")
	}
	all, err := readOptima(o.data)
	if err != nil {
		return err
	}
	chosen, err := choose(all, o.sets, o.files)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("toulbar2"); o.toulbar2 && err != nil {
		fmt.Fprintln(os.Stderr, "bench: toulbar2 is not installed, so its column is empty")
		o.toulbar2 = false
	}
	return rig.WithMesh(nodes, func(mesh *testnet.Mesh) error {
		fmt.Printf("%d nodes on %d cores, --algo %s, --timeout %v, the median run of %d.\n", nodes, runtime.NumCPU(), o.algorithm, o.timeout, o.seeds)
		printHeader()
		var rows []row
		var failures []error
		for _, file := range chosen {
			r, err := o.measure(ctx, mesh.Client(), file)
			if ctx.Err() != nil {
				return errors.Join(append(failures, errors.New("interrupted"))...)
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", file.path, err))
			}
			r.print()
			rows = append(rows, r)
		}
		printTargets(all, rows, o.timeout)
		return errors.Join(failures...)
	})
}
