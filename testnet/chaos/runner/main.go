// Command runner is `make chaos`: it runs many schedules and prints their totals.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"meshd/testnet"
	"meshd/testnet/chaos"
)

func main() { os.Exit(testnet.Main(run)) }

func run() int {
	seeds := flag.String("seeds", "", "a count, range or list of seeds; by default one for each kind of fault")
	limit := flag.Duration("for", 0, "start no schedule after this long; without -seeds, begin at a random seed")
	workloads := flag.String("workloads", "", "comma-separated workloads; by default all")
	faults := flag.String("faults", "", "comma-separated faults; by default all")
	upgradeFrom := flag.String("upgrade-from", "", "an older meshd, whose nodes each schedule replaces in place of other faults")
	parallel := flag.Int("parallel", min(runtime.NumCPU(), 16), "schedules at once")
	evidence := flag.String("evidence", "chaos-runs", "the folder for failed runs")
	isLane := flag.Bool("lane", false, "run the schedules that another runner sends")
	cutsPower := flag.Bool("lane-cuts-power", false, "those schedules cut power")
	flag.Parse()
	// Ctrl-C lets the schedules that have begun finish, in a lane too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *isLane {
		return serveLane(*cutsPower)
	}

	config := chaos.Config{Workloads: splitList(*workloads), Faults: splitList(*faults), UpgradeFrom: *upgradeFrom}
	spans, err := parseSeeds(cmp.Or(*seeds, fmt.Sprint(len(chaos.FaultNames()))))
	if *parallel < 1 || *limit < 0 {
		err = errors.New("-parallel and -for must be positive")
	}
	if err := errors.Join(err, config.Validate()); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return 2
	}
	if *limit > 0 {
		defer time.AfterFunc(*limit, stop).Stop()
		if *seeds == "" {
			spans = from(rand.Uint64N(1e9))
		}
	}

	sum := &totals{began: time.Now(), faults: map[string]int{}}
	var mu sync.Mutex
	nextSeed, endSeeds := iter.Pull(each(spans))
	defer endSeeds()
	next := func() (chaos.Config, bool) {
		mu.Lock()
		defer mu.Unlock()
		seed, more := nextSeed()
		config.Seed, config.Evidence = seed, filepath.Join(*evidence, fmt.Sprintf("seed-%d-%s", seed, time.Now().Format("20060102-150405")))
		return config, more && ctx.Err() == nil
	}
	var lanes errgroup.Group
	for range *parallel {
		lanes.Go(func() error { return runLane(next, sum) })
	}
	err = lanes.Wait()
	if sum.print(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return 1
	}
	return min(len(sum.failed), 1)
}

func runLane(next func() (chaos.Config, bool), sum *totals) error {
	lanes := map[bool]*lane{} // by whether they cut power
	for _, cutsPower := range []bool{false, true} {
		l, err := startLane(cutsPower)
		if err != nil {
			return err
		}
		defer l.close()
		lanes[cutsPower] = l
	}
	for config, more := next(); more; config, more = next() {
		v, err := lanes[config.CutsPower()].run(config)
		if sum.add(config, v); err != nil {
			return fmt.Errorf("seed %d: %w", config.Seed, err)
		}
	}
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
