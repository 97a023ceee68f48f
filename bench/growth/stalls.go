package main

import (
	"context"
	"sync/atomic"
	"time"

	"meshd/bench/internal/rig"
	"meshd/internal/node/testhook"
	"meshd/testnet"
)

// The released tree has its hooks elsewhere, so it is measured without this file.
func init() { all = append(all, benchmark{"stalls", stalls}) }

const stallsEach = 5

// stalls counts the elections that a disk causes by holding up writes, while nothing has failed.
func stalls(ctx context.Context) error {
	return tabulate([]int{500, 2000}, func(millis int, into *table) error {
		return rig.Within(func(t testnet.T) error {
			busyUntil := map[string]*atomic.Int64{}
			mesh := testnet.InProcess(t, 3, testnet.Surrounded(func(name string) testhook.Hooks {
				until := new(atomic.Int64)
				busyUntil[name] = until
				return testhook.Hooks{Disk: func(testhook.Write) error {
					time.Sleep(time.Until(time.Unix(0, until.Load())))
					return nil
				}}
			}))
			stall := time.Duration(millis) * time.Millisecond
			for _, victims := range []struct {
				title  string
				choose func() []*testnet.Node
			}{
				{"Five stalls of 0.5 or 2 s at the leader's disk: elections", func() []*testnet.Node { return []*testnet.Node{mesh.Leader()} }},
				{"The same at both followers'", mesh.Followers},
				{"The same at all three", mesh.Running},
			} {
				term := mesh.Leader().Status().Term
				for range stallsEach {
					step, err := rig.Cycle(ctx, mesh.Client(), "stalled")
					if err != nil {
						return err
					}
					for _, node := range victims.choose() {
						busyUntil[node.Name()].Store(time.Now().Add(stall).UnixNano())
					}
					if _, err := rig.Drive(ctx, []rig.Step{step}, stall+time.Second); err != nil {
						return err
					}
				}
				into.note(victims.title, float64(mesh.Leader().Status().Term-term))
			}
			return nil
		})
	})
}
