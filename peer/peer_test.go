package peer_test

import (
	"testing"

	"go.uber.org/goleak"

	"meshd/testnet"
)

// A node that is stopped, however roughly, leaves no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestClockAndFencesRiseAcrossRestarts(t *testing.T) {
	mesh := testnet.InProcess(t, 1)
	node := mesh.Nodes[0]
	var lastTime, lastFence uint64
	for _, stop := range []func(){node.Kill, node.Stop, node.Kill} {
		if now := node.Status().Lamport; now <= lastTime {
			t.Fatalf("the clock restarted at %d, after %d", now, lastTime)
		}
		lock, err := node.Client().Lock(t.Context(), "test", "x")
		if err == nil {
			err = lock.Release(t.Context())
		}
		if err != nil || uint64(lock.Fence()) <= lastFence {
			t.Fatalf("after fence %d: %+v, %v", lastFence, lock, err)
		}
		lastTime, lastFence = node.Status().Lamport, uint64(lock.Fence())
		stop()
		node.Start()
	}
}
