package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"meshd/testnet/chaos"
)

type totals struct {
	began time.Time

	mu                             sync.Mutex
	schedules, operations, unknown int
	slowestRecovery                time.Duration
	faults                         map[string]int
	failed                         []uint64
}

func (t *totals) add(config chaos.Config, report verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.schedules++
	t.operations += report.Operations
	t.unknown += report.Unknown
	t.slowestRecovery = max(t.slowestRecovery, report.Recovery)
	for name, count := range report.Faults {
		t.faults[name] += count
	}
	if report.Failure == "" {
		fmt.Printf("ok   seed %d: %s; %d operations, recovered in %.1fs\n", config.Seed, report.Schedule, report.Operations, report.Recovery.Seconds())
		return
	}
	t.failed = append(t.failed, config.Seed)
	fmt.Printf("FAIL seed %d: %s\n%v\nevidence: %s; again: make chaos SEEDS=%[1]d-%[1]d WORKLOADS=%[5]s FAULTS=%[6]s\n",
		config.Seed, report.Schedule, report.Failure, config.Evidence, strings.Join(config.Workloads, ","), strings.Join(config.Faults, ","))
}

func (t *totals) print() {
	fmt.Println("\nfaults that took effect:")
	for _, name := range chaos.FaultNames() {
		fmt.Printf("  %-18s%d\n", name, t.faults[name])
	}
	fmt.Printf("%d schedules in %v: %d operations, %d of unknown outcome; slowest recovery %.1fs; %d failed %v\n",
		t.schedules, time.Since(t.began).Round(time.Second), t.operations, t.unknown, t.slowestRecovery.Seconds(), len(t.failed), t.failed)
}
