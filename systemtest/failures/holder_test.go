package failures

import (
	"errors"
	"testing"

	"meshd/client"
	"meshd/testnet"
)

func TestAHolderCutOffFromTheQuorumIsStoppedBeforeTheNextGrant(t *testing.T) {
	onLeaderAndFollower(t, func(t *testing.T, holdAt placement) {
		mesh, network := onBackbone(t, 3)
		node := holdAt(mesh)
		majority := except(mesh.Nodes, node)
		c := mesh.Client(majority...)
		h := startHolder(t, node.Command, "--ttl=6s", "x")
		lease, overlap := newLease(t, c, "successor", noExpiry), make(chan error, 1)
		go func() {
			_, err := lease.Acquire(t.Context(), client.LockOptions{Names: []string{"x"}, Wait: client.Forever})
			if err == nil && h.workRuns() {
				err = errors.New("two holders: granted while the last one's command still runs")
			}
			overlap <- err
		}()
		awaitWaiters(t, c, 1)
		if !h.workRuns() {
			t.Fatalf("the holder stopped before the partition: %v", h.wait())
		}

		network.Partition(testnet.Names(node), testnet.Names(majority...))
		wantNoError(t, receive(t, "the successor's grant", overlap))
		wantExit(t, h.wait(), 76, "was lost")
	})
}

func TestAHolderWhoseNodeDiesKeepsItsLock(t *testing.T) {
	onLeaderAndFollower(t, func(t *testing.T, holdAt placement) {
		mesh := testnet.Processes(t, 3)
		node := holdAt(mesh)
		c := mesh.Client(except(mesh.Nodes, node)...)
		h := startHolder(t, node.Command, "--ttl="+ridesOutAnElection.String(), "x")
		fence := lockOn(t, c, "x").Fence
		next := queue(t.Context(), newLease(t, c, "next", noExpiry), "x", client.Forever)
		awaitWaiters(t, c, 1)

		node.Kill()
		mesh.Leader() // leases age only under one
		keepFaultFor(ridesOutAnElection * 11 / 10)
		wantHeld(t, c, "x", fence)
		if !h.workRuns() {
			t.Fatalf("the command was stopped: %v", h.wait())
		}

		h.create("finish")
		wantExit(t, h.wait(), 0)
		if granted := awaitGrant(t, next).lock.Fence(); granted != fence+1 {
			t.Errorf("fence %d follows %d", granted, fence)
		}
	})
}
