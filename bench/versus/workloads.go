package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"meshd/bench/internal/rig"
)

const (
	manyClients = 64
	rivals      = 16
	commandRuns = 60
	// idleTime lets a new member finish starting before its memory is read.
	idleTime = 5 * time.Second
	// retryEvery is how soon a client gives up on a call that a dead leader has swallowed.
	retryEvery = 100 * time.Millisecond
)

// measure is one line of the table.
type measure struct {
	key, title string
	// target is the ratio of meshd to etcd that is wanted: at least that if more is better, else at most.
	target       float64
	moreIsBetter bool
}

var measures = []measure{
	{"http", "64 clients, HTTP and JSON (cycles/s)", 2, true},
	{"go", "64 clients, Go client (cycles/s)", 3, true},
	{"contended", "16 clients on one lock (hand-offs/s)", 2.5, true},
	{"median", "One client on a follower, median (ms)", 1.3, false},
	{"p99", "The same, 99th percentile (ms)", 1.3, false},
	{"failover", "Leader killed, until the next grant (ms)", 0.5, false},
	{"memory", "Idle follower's resident memory (MB)", 1.25, false},
	{"lock", "meshd lock against etcdctl lock (ms)", 1, false},
	{"hook", "meshd hook claude against the same (ms)", 1, false},
}

// round measures one new cluster.
type round struct {
	cluster

	during   time.Duration
	follower int
	figures  map[string]float64
}

// workloads run in this order: memory before any load, and the kill last.
func (r *round) workloads() []workload {
	return []workload{
		{"memory", r.memory},
		{"median", r.latency},
		{"lock", func(ctx context.Context) error { return r.command(ctx, "lock", r.lockCommand) }},
		{"hook", func(ctx context.Context) error { return r.command(ctx, "hook", r.hookCommand) }},
		{"contended", func(ctx context.Context) error { return r.throughput(ctx, "contended", r.cycle, rivals, 1) }},
		{"http", func(ctx context.Context) error {
			return r.throughput(ctx, "http", r.plainCycle, manyClients, manyClients)
		}},
		{"go", func(ctx context.Context) error { return r.throughput(ctx, "go", r.cycle, manyClients, manyClients) }},
		{"failover", r.failover},
	}
}

type workload struct {
	key string
	run func(context.Context) error
}

func (r *round) memory(context.Context) (err error) {
	time.Sleep(idleTime)
	r.figures["memory"], err = rig.ResidentMB(r.pid(r.follower))
	return err
}

func (r *round) latency(ctx context.Context) error {
	step, err := r.cycle(ctx, r.follower, "alone")
	if err != nil {
		return err
	}
	load, err := rig.Drive(ctx, []rig.Step{step}, r.during)
	r.figures["median"], r.figures["p99"] = rig.Quantile(load.Millis, 0.5), rig.Quantile(load.Millis, 0.99)
	return err
}

func (r *round) throughput(ctx context.Context, key string, cycle func(context.Context, int, string) (rig.Step, error), clients, locks int) (err error) {
	steps := make([]rig.Step, clients)
	for i := range steps {
		if steps[i], err = cycle(ctx, i%members, fmt.Sprint(key, i%locks)); err != nil {
			return err
		}
	}
	load, err := rig.Drive(ctx, steps, r.during)
	r.figures[key] = load.PerSecond
	return err
}

func (r *round) command(ctx context.Context, key string, prepare func(context.Context, int) *exec.Cmd) error {
	var millis []float64
	for range commandRuns {
		cmd := prepare(ctx, r.follower)
		if cmd == nil {
			return nil
		}
		began := time.Now()
		if said, err := cmd.CombinedOutput(); err != nil || len(said) > 0 {
			return errors.Join(fmt.Errorf("%v said %q", cmd.Args, said), err)
		}
		millis = append(millis, rig.Millis(time.Since(began)))
	}
	r.figures[key] = rig.Quantile(millis, 0.5)
	return nil
}

// failover asks again and again through a follower, each time for a lock of its own.
func (r *round) failover(ctx context.Context) (err error) {
	steps := make([]rig.Step, 100)
	for i := range steps {
		if steps[i], err = r.cycle(ctx, r.follower, fmt.Sprint("failover", i)); err != nil {
			return err
		}
	}
	leader, err := r.leader(ctx)
	if err != nil || leader == r.follower {
		return cmp.Or(err, errors.New("the leader has changed by itself"))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(steps))*retryEvery)
	defer cancel()
	began, granted := time.Now(), make(chan time.Time, len(steps))
	r.kill(leader)
	for _, step := range steps {
		go func() {
			if step(ctx) == nil {
				granted <- time.Now()
			}
		}()
		select {
		case at := <-granted:
			r.figures["failover"] = rig.Millis(at.Sub(began))
			return nil
		case <-time.After(retryEvery):
		}
	}
	return fmt.Errorf("no grant within %v of the leader's death", time.Since(began))
}
