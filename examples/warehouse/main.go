// Warehouse plans routes for robots that must not collide, by solving on a mesh.
// README.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"meshd/client"
)

// options are the command line.
type options struct {
	mapPath, scenarioPath, svgPath string
	robots, passes, rounds         int
	seed                           uint64
}

const defaultPasses, defaultRounds = 50, 300

func main() {
	var o options
	flag.StringVar(&o.svgPath, "svg", "", "draw the plan as an animation in this `file`")
	flag.IntVar(&o.robots, "robots", 0, "take only the scenario's first `N` robots (default all)")
	flag.IntVar(&o.passes, "passes", defaultPasses, "give up after `N` solves")
	flag.IntVar(&o.rounds, "rounds", defaultRounds, "stop each solve after `N` rounds")
	flag.Uint64Var(&o.seed, "seed", 0, "seed of the solver's random choices")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: warehouse [flags] FILE.map FILE.scen")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 2 || min(o.robots, o.passes, o.rounds) < 0 {
		flag.Usage()
		os.Exit(2)
	}
	o.mapPath, o.scenarioPath = flag.Arg(0), flag.Arg(1)
	mesh, err := client.New(client.Config{})
	if err == nil {
		err = run(context.Background(), mesh, o, os.Stdout)
		mesh.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "warehouse:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, mesh *client.Client, o options, out io.Writer) error {
	f, robots, err := load(o)
	if err != nil {
		return err
	}
	routes, err := planner{mesh: mesh, passes: o.passes, rounds: o.rounds, seed: o.seed, log: out}.plan(ctx, f, robots)
	if err != nil {
		return err
	}
	if err := check(f, robots, routes); err != nil {
		return fmt.Errorf("the plan is wrong: %w", err)
	}
	fmt.Fprintf(out, "checked: robots %d, no collision, steps %d, last arrival at step %d\n", len(robots), totalSteps(routes), lastArrival(routes))
	if o.svgPath == "" {
		return nil
	}
	return os.WriteFile(o.svgPath, []byte(draw(f, routes)), 0o666) //nolint:gosec // a picture, left to the umask
}

func load(o options) (*floor, []robot, error) {
	text, err := os.ReadFile(o.mapPath)
	if err != nil {
		return nil, nil, err
	}
	f, err := parseMap(o.mapPath, string(text))
	if err != nil {
		return nil, nil, err
	}
	if text, err = os.ReadFile(o.scenarioPath); err != nil {
		return nil, nil, err
	}
	robots, err := parseScenario(o.scenarioPath, string(text), f, o.robots)
	return f, robots, err
}
