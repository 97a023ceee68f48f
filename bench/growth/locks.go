package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"meshd/bench/internal/rig"
	"meshd/client"
	"meshd/testnet"
)

// hold takes locks that stay held, one in a hundred of them a pattern beside the names that cycles use.
func hold(ctx context.Context, clients []*client.Client, count int) error {
	const each = 100
	return forEach(count/each, func(n int) error {
		lease, err := clients[n%len(clients)].NewLease(ctx, client.LeaseOptions{Owner: "holder", TTL: time.Hour})
		if err != nil {
			return err
		}
		names := []string{fmt.Sprintf([]string{"held/tree%d/**", "held/free/x%d-*", "held/fr*/y%d"}[n%3], n)}
		for i := 1; i < each; i++ {
			names = append(names, fmt.Sprintf("held/dir%d/file%d", n, i))
		}
		for _, name := range names {
			if _, err := lease.Acquire(ctx, client.LockOptions{Names: []string{name}}); err != nil {
				return err
			}
		}
		ended, end := context.WithCancel(ctx)
		end()
		_ = lease.Close(ended) // which only stops the renewals
		return nil
	})
}

func snapshotsOf(node *testnet.Node) []string {
	found, _ := filepath.Glob(filepath.Join(node.DataDir(), "snapshots", "*[0-9]"))
	return found
}

func heldLocks(ctx context.Context) error {
	return atSizes(ctx, []int{0, 100_000}, func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error {
		clients, leader := clientsOf(mesh), mesh.Leader()
		if err := hold(ctx, clients, size); err != nil {
			return err
		}
		load, err := cycles(ctx, clients, manyClients, manyClients, during)
		into.note("No locks held, or 100,000: time for a cycle of 64 clients (ms)", 1000*manyClients/load.PerSecond)
		var millis []float64
		for before, done := snapshotsOf(leader), false; err == nil && !done; millis = append(millis, load.Millis...) {
			done = !slices.Equal(before, snapshotsOf(leader)) // one more turn, for the other nodes' snapshots
			load, err = cycles(ctx, clients, 8, 8, during)
		}
		into.note("The same: 99th percentile of 8 clients (ms)", rig.Quantile(millis, 0.99))
		into.note("The same: their slowest cycle, across a snapshot (ms)", rig.Quantile(millis, 1))
		return err
	})
}

func waiters(ctx context.Context) error {
	return atSizes(ctx, []int{100, 1000}, func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error {
		load, err := cycles(ctx, clientsOf(mesh), size, 1, 2*during)
		into.note("100 or 1,000 waiters on one lock (hand-offs/s)", load.PerSecond)
		return err
	})
}

func keepLeases(ctx context.Context, clients []*client.Client, count int) (lost func() float64, err error) {
	kept := make([]*client.Lease, count)
	err = forEach(count, func(i int) (err error) {
		if kept[i], err = clients[i%len(clients)].NewLease(ctx, client.LeaseOptions{Owner: "renewer"}); err == nil {
			context.AfterFunc(ctx, func() { _ = kept[i].Close(ctx) })
		}
		return err
	})
	return func() (lost float64) {
		for _, lease := range kept {
			if lease.Context().Err() != nil {
				lost++
			}
		}
		return lost
	}, err
}

func leases(ctx context.Context) error {
	return atSizes(ctx, []int{1000, 10_000}, func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error {
		lost, err := keepLeases(ctx, clientsOf(mesh), size)
		if err == nil {
			time.Sleep(2 * client.DefaultTTL)
			into.note("1,000 or 10,000 leases of 10 s, kept for 20 s: lost", lost())
		}
		return err
	})
}

// restart kills a follower, and times it until it has applied all that it had before.
func restart(ctx context.Context, mesh *testnet.Mesh) (medianMillis float64, err error) {
	var millis []float64
	for token := tokenOf(mesh); err == nil && len(millis) < 3; mesh.Settle() {
		node := mesh.Followers()[0]
		var before, applied float64
		before, err = metric(ctx, node, token, "meshd_applied_index")
		node.Kill()
		began := time.Now()
		for node.Start(); err == nil && applied < before; time.Sleep(5 * time.Millisecond) {
			applied, err = metric(ctx, node, token, "meshd_applied_index")
		}
		millis = append(millis, rig.Millis(time.Since(began)))
	}
	return rig.Quantile(millis, 0.5), err
}

func restarts(ctx context.Context) error {
	return errors.Join(
		atSizes(ctx, []int{10_000, 100_000}, func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error {
			err := hold(ctx, clientsOf(mesh), size)
			millis, failure := restart(ctx, mesh)
			into.note("Restart with 10,000 or 100,000 locks held (ms)", millis)
			return errors.Join(err, failure)
		}),
		atSizes(ctx, []int{50_000, 500_000}, func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error {
			// Renewals are history and nothing else: they leave no event and no remembered request.
			plain := rig.NewPlain(mesh.Leader().Addr(), tokenOf(mesh), 4*manyClients)
			lease, err := mesh.Client().NewLease(ctx, client.LeaseOptions{TTL: time.Hour})
			if err == nil {
				err = forEach(size, func(int) error { return plain.Renew(ctx, lease.ID()) })
			}
			millis, failure := restart(ctx, mesh)
			into.note("Restart after 50,000 or 500,000 renewals of one lease (ms)", millis)
			return errors.Join(err, failure)
		}))
}

func steady(ctx context.Context) error {
	return atSizes(ctx, []int{10}, func(ctx context.Context, mesh *testnet.Mesh, minutes int, into *table) error {
		leader := mesh.Leader()
		term := leader.Status().Term
		load, err := cycles(ctx, clientsOf(mesh), manyClients, manyClients, time.Duration(minutes)*time.Minute*4/5) // and a fifth to warm up
		if err != nil {
			return err
		}
		resident, err := rig.ResidentMB(leader.PID())
		own, failure := rig.ProcNumber(leader.PID(), "status", "RssAnon:")
		into.note("Ten minutes of 64 clients (cycles/s)", load.PerSecond)
		into.note("The same: elections", float64(mesh.Leader().Status().Term-term))
		into.note("The same: the leader's memory at the end (MB)", resident)
		into.note("The same, without mapped files (MB)", own/1024)
		return errors.Join(err, failure)
	})
}
