// Command runner is `make chaos`: it runs many schedules and prints their totals.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"meshd/testnet"
	"meshd/testnet/chaos"
)

func main() { os.Exit(testnet.Main(run)) }

func run() int {
	seeds := flag.String("seeds", "", "a count, range or list of seeds; by default one for each kind of fault")
	limit := flag.Duration("for", 0, "start no schedule after this long; without -seeds, begin at a random seed")
	workloads := flag.String("workloads", "", "comma-separated workloads; by default all")
	faults := flag.String("faults", "", "comma-separated faults; by default all")
	parallel := flag.Int("parallel", min(2*runtime.NumCPU(), 16), "schedules at once")
	evidence := flag.String("evidence", "chaos-runs", "the folder for failed runs")
	flag.Parse()

	config := chaos.Config{Workloads: splitList(*workloads), Faults: splitList(*faults)}
	spans, err := parseSeeds(cmp.Or(*seeds, fmt.Sprint(len(chaos.FaultNames()))))
	if *parallel < 1 || *limit < 0 {
		err = errors.New("-parallel and -for must be positive")
	}
	if err := errors.Join(err, config.Validate()); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *limit > 0 {
		defer time.AfterFunc(*limit, stop).Stop()
		if *seeds == "" {
			spans = from(rand.Uint64N(1e9))
		}
	}

	sum := &totals{began: time.Now(), faults: map[string]int{}}
	slots := make(chan struct{}, *parallel)
	var running sync.WaitGroup
	for seed := range each(spans) {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		config := config
		config.Seed, config.Evidence = seed, filepath.Join(*evidence, fmt.Sprintf("seed-%d-%s", seed, time.Now().Format("20060102-150405")))
		running.Go(func() {
			sum.add(config, chaos.Run(config))
			<-slots
		})
	}
	running.Wait()
	sum.print()
	return min(len(sum.failed), 1)
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

type totals struct {
	began time.Time

	mu                             sync.Mutex
	schedules, operations, unknown int
	slowestRecovery                time.Duration
	faults                         map[string]int
	failed                         []uint64
}

func (t *totals) add(config chaos.Config, report chaos.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.schedules++
	t.operations += report.Operations
	t.unknown += report.Unknown
	t.slowestRecovery = max(t.slowestRecovery, report.Recovery)
	for name, count := range report.Faults {
		t.faults[name] += count
	}
	if report.Err == nil {
		fmt.Printf("ok   seed %d: %s; %d operations, recovered in %.1fs\n", config.Seed, report.Schedule, report.Operations, report.Recovery.Seconds())
		return
	}
	t.failed = append(t.failed, config.Seed)
	fmt.Printf("FAIL seed %d: %s\n%v\nsaved in %s; again: make chaos SEEDS=%[1]d-%[1]d WORKLOADS=%[5]s FAULTS=%[6]s\n",
		config.Seed, report.Schedule, report.Err, config.Evidence, strings.Join(config.Workloads, ","), strings.Join(config.Faults, ","))
}

func (t *totals) print() {
	fmt.Println("\nfaults that took effect:")
	for _, name := range chaos.FaultNames() {
		fmt.Printf("  %-18s%d\n", name, t.faults[name])
	}
	fmt.Printf("%d schedules in %v: %d operations, %d of unknown outcome; slowest recovery %.1fs; %d failed %v\n",
		t.schedules, time.Since(t.began).Round(time.Second), t.operations, t.unknown, t.slowestRecovery.Seconds(), len(t.failed), t.failed)
}
