// Command growth measures meshd at a size, and at ten times that size or more.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meshd/bench/internal/rig"
	"meshd/client"
	"meshd/testnet"
)

var (
	only   = flag.String("only", "", "some of held, waiters, leases, tasks, commands, restart, nodes, overload, swarm, crowd, stalls and steady")
	rounds = flag.Int("rounds", 1, "new meshes at each size, whose median is printed")
)

const (
	during      = 4 * time.Second
	manyClients = 64
)

type benchmark struct {
	name string
	run  func(context.Context) error
}

var all = []benchmark{
	{"held", heldLocks}, {"waiters", waiters}, {"leases", leases}, {"tasks", queuedTasks}, {"commands", commands}, {"restart", restarts},
	{"nodes", realNodes}, {"swarm", nodesInProcess}, {"overload", overload}, {"steady", steady},
}

func main() {
	flag.Parse()
	os.Exit(rig.Main(func(ctx context.Context) error {
		rig.PrintHeader("What", "Small", "Large", "Large ÷ small")
		for _, b := range all {
			if *only == "" && b.name != "steady" || slices.Contains(strings.Split(*only, ","), b.name) {
				if err := b.run(ctx); err != nil {
					return fmt.Errorf("%s: %w", b.name, err)
				}
			}
		}
		return nil
	}))
}

// atSizes gives measure a new mesh of three each time.
func atSizes(ctx context.Context, sizes []int, measure func(ctx context.Context, mesh *testnet.Mesh, size int, into *table) error) error {
	return tabulate(sizes, func(size int, into *table) error {
		return rig.WithMesh(3, func(mesh *testnet.Mesh) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			return measure(ctx, mesh, size, into)
		})
	})
}

func clientsOf(mesh *testnet.Mesh) (clients []*client.Client) {
	for _, node := range mesh.Nodes {
		clients = append(clients, node.Client())
	}
	return clients
}

// forEach does a job for each number below count, many at a time.
func forEach(count int, job func(int) error) error {
	var jobs errgroup.Group
	jobs.SetLimit(4 * manyClients)
	for i := range count {
		jobs.Go(func() error { return job(i) })
	}
	return jobs.Wait()
}

// cycles spreads callers over the nodes, and their cycles over some locks.
func cycles(ctx context.Context, clients []*client.Client, callers, locks int, during time.Duration) (rig.Load, error) {
	ctx, endLeases := context.WithCancel(ctx)
	defer endLeases()
	steps := make([]rig.Step, callers)
	if err := forEach(callers, func(i int) (err error) {
		steps[i], err = rig.Cycle(ctx, clients[i%len(clients)], fmt.Sprint("held/free/", i%locks))
		return err
	}); err != nil {
		return rig.Load{}, err
	}
	return rig.Drive(ctx, steps, during)
}
