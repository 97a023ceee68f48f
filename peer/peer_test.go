package peer_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"meshd/api"
	"meshd/internal/datadir"
	"meshd/internal/transport"
	"meshd/peer"
	"meshd/testnet"
)

// A node that is stopped, however roughly, leaves no goroutine behind, but for a
// probe of memberlist's that waits out its own timer.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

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

func TestMajorityElectsAVoterThatOneOfThemHasNeverHeardOf(t *testing.T) {
	mesh := testnet.InProcess(t, 3)
	a, b, c := mesh.Nodes[0], mesh.Nodes[1], mesh.Nodes[2]
	b.Kill()
	mesh.Add()
	last := mesh.Add()
	testnet.Await(t, "five voters", func() bool { return last.Status().Voters == 5 })
	if _, err := last.Client().Locks(t.Context()); err != nil { // commits the last promotion
		t.Fatal(err)
	}
	a.Kill()
	c.Kill()
	b.Start()
	if leader := mesh.Leader(); leader == b {
		t.Fatal("the voter with the oldest log leads")
	}
}

func TestRefusedLeaveChangesNothing(t *testing.T) {
	mesh := testnet.InProcess(t, 2)
	founder := mesh.Nodes[0]
	mesh.Nodes[1].Kill()
	if err := founder.Client().Leave(t.Context(), founder.Name()); !errors.Is(err, api.CodeInvalid) || founder.Status().Members != 2 {
		t.Fatalf("%v; status %+v", err, founder.Status())
	}
}

func TestCrashDuringTheFirstStartIsNoDamage(t *testing.T) {
	path := t.TempDir()
	dir, err := datadir.Open(path)
	if err == nil {
		err = errors.Join(
			dir.SetIdentity(datadir.Identity{ID: transport.NewID[transport.NodeID](), Mesh: "mesh", Name: "n1", Stage: datadir.Founding}),
			os.WriteFile(filepath.Join(path, datadir.LogFile), nil, 0o600))
		dir.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	node := testnet.InProcess(t, 1, func(c *peer.Config) { c.DataDir = path }).Leader()
	if mesh := node.Status().Mesh; mesh != "mesh" {
		t.Fatalf("mesh = %s", mesh)
	}
}
