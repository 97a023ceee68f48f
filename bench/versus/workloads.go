package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"meshd/bench/internal/rig"
)

const (
	manyClients = 64
	rivals      = 16
	commandRuns = 60
	// idleTime lets a new member finish starting before its memory is read.
	idleTime = 5 * time.Second
	thawTime = time.Second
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
	{"go", "64 clients, Go client (cycles/s)", 4, true},
	{"contended", "16 clients on one lock (hand-offs/s)", 8, true},
	{"contended-http", "The same, HTTP and JSON (hand-offs/s)", 5, true},
	{"median", "One client on a follower, median (ms)", 0.7, false},
	{"median-p99", "The same, 99th percentile (ms)", 0.9, false},
	{"median-http", "The same, median with HTTP and JSON (ms)", 0.9, false},
	{"writes", "64 clients writing keys (writes/s)", 1.5, true},
	{"reads", "64 clients reading them afresh (reads/s)", 2, true},
	{"silence", "Leader frozen, until the next grant (ms)", 0.5, false},
	{"failover", "Leader killed, until the next grant (ms)", 0.5, false},
	{"memory", "Idle follower's resident memory (MB)", 1, false},
	{"memory-own", "The same, without mapped files (MB)", 1, false},
	{"lock", "meshd lock against etcdctl lock (ms)", 0.7, false},
	{"hook", "meshd hook claude against the same (ms)", 1, false},
	{"far-leader", "20 ms apart: one client on the leader (ms)", 1, false},
	{"far-follower", "The same, on a follower (ms)", 1, false},
	{"far-contended", "The same, 16 clients on one lock (hand-offs/s)", 1, true},
}

// round measures one system, on a new cluster for each distance.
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
		{"median", func(ctx context.Context) error { return r.latency(ctx, "median", r.cycle, r.follower) }},
		{"median-http", func(ctx context.Context) error { return r.latency(ctx, "median-http", r.plainCycle, r.follower) }},
		{"lock", func(ctx context.Context) error { return r.command(ctx, "lock", r.lockCommand) }},
		{"hook", func(ctx context.Context) error { return r.command(ctx, "hook", r.hookCommand) }},
		{"contended", func(ctx context.Context) error { return r.throughput(ctx, "contended", r.cycle, rivals, 1) }},
		{"contended-http", func(ctx context.Context) error { return r.throughput(ctx, "contended-http", r.plainCycle, rivals, 1) }},
		{"writes", func(ctx context.Context) error { return r.throughput(ctx, "writes", r.write, manyClients, manyClients) }},
		{"reads", func(ctx context.Context) error { return r.throughput(ctx, "reads", r.read, manyClients, manyClients) }},
		{"http", func(ctx context.Context) error {
			return r.throughput(ctx, "http", r.plainCycle, manyClients, manyClients)
		}},
		{"go", func(ctx context.Context) error { return r.throughput(ctx, "go", r.cycle, manyClients, manyClients) }},
		{"silence", r.silence},
		{"failover", func(ctx context.Context) error { return r.failover(ctx, "failover", r.kill) }},
	}
}

// farWorkloads are for members that are farRoundTrip apart. Each client is beside its own member.
func (r *round) farWorkloads() []workload {
	return []workload{
		{"far-leader", func(ctx context.Context) error {
			leader, err := r.leader(ctx)
			if err != nil {
				return err
			}
			return r.latency(ctx, "far-leader", r.cycle, leader)
		}},
		{"far-follower", func(ctx context.Context) error { return r.latency(ctx, "far-follower", r.cycle, r.follower) }},
		{"far-contended", func(ctx context.Context) error { return r.throughput(ctx, "far-contended", r.cycle, rivals, 1) }},
	}
}

type stepMaker func(ctx context.Context, member int, name string) (rig.Step, error)

type workload struct {
	key string
	run func(context.Context) error
}

func (r *round) memory(context.Context) (err error) {
	time.Sleep(idleTime)
	r.figures["memory"], err = rig.ResidentMB(r.pid(r.follower))
	own, failure := rig.ProcNumber(r.pid(r.follower), "status", "RssAnon:")
	r.figures["memory-own"] = own / 1024
	return errors.Join(err, failure)
}

func (r *round) latency(ctx context.Context, key string, cycle stepMaker, member int) error {
	step, err := cycle(ctx, member, key)
	if err != nil {
		return err
	}
	load, err := rig.Drive(ctx, []rig.Step{step}, r.during)
	r.figures[key], r.figures[key+"-p99"] = rig.Quantile(load.Millis, 0.5), rig.Quantile(load.Millis, 0.99)
	return err
}

func (r *round) throughput(ctx context.Context, key string, cycle stepMaker, clients, locks int) (err error) {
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

// silence thaws the old leader afterwards, and lets it catch up.
func (r *round) silence(ctx context.Context) error {
	var frozen int
	err := r.failover(ctx, "silence", func(leader int) {
		frozen = r.pid(leader)
		_ = syscall.Kill(frozen, syscall.SIGSTOP) // if it goes on, the figure shows it
	})
	if frozen != 0 {
		err = errors.Join(err, syscall.Kill(frozen, syscall.SIGCONT))
	}
	time.Sleep(thawTime)
	leader, unknown := r.leader(ctx)
	r.follower = (leader + 1) % members
	return errors.Join(err, unknown)
}

// failover asks again and again through a follower, each time for a lock of its own.
func (r *round) failover(ctx context.Context, key string, lose func(leader int)) (err error) {
	steps := make([]rig.Step, 100)
	for i := range steps {
		if steps[i], err = r.cycle(ctx, r.follower, fmt.Sprint(key, i)); err != nil {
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
	lose(leader)
	for _, step := range steps {
		go func() {
			if step(ctx) == nil {
				granted <- time.Now()
			}
		}()
		select {
		case at := <-granted:
			r.figures[key] = rig.Millis(at.Sub(began))
			return nil
		case <-time.After(retryEvery):
		}
	}
	return fmt.Errorf("no grant within %v of the leader's loss", time.Since(began))
}
