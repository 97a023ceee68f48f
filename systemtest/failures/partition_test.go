package failures

import (
	"slices"
	"testing"
	"time"

	"meshd/api"
	"meshd/testnet"
)

// Two minutes is long after gossip has forgotten the other side.
func TestAPartitionOfTwoMinutesHealsByItself(t *testing.T) {
	mesh, network := onBackbone(t, 5)
	leader := mesh.Leader()
	minority := []*testnet.Node{leader, except(mesh.Nodes, leader)[0]}
	majority := except(mesh.Nodes, minority...)
	_, before := bare(t, mesh, leader).hold("before", noExpiry)
	network.Partition(testnet.Names(minority...), testnet.Names(majority...))
	healAt := time.Now().Add(2 * time.Minute)
	t.Parallel() // only now, so that the two minutes pass while other tests have their turn

	var writes []*process
	for _, node := range minority {
		writes = append(writes, startProcess(t, node.Command("lock", "-n", "refused", "--", "echo", "ran")))
	}
	for _, write := range writes {
		if output := wantExit(t, write.wait(), 69, "quorum"); output != "" {
			t.Errorf("a command ran in the minority: %q", output)
		}
	}
	_, during := bare(t, mesh, majority[0]).hold("during", noExpiry)

	keepFaultUntil(healAt)
	wantOnlyDead(t, minority, majority)
	wantOnlyDead(t, majority, minority)
	network.Heal()

	mesh.Settle()
	t.Logf("whole again %v after the network", time.Since(healAt).Round(time.Millisecond))
	fence := during
	for _, node := range mesh.Nodes {
		wantHeld(t, node.Client(), "before", before)
		wantHeld(t, node.Client(), "during", during)
		wantHeld(t, node.Client(), "refused", 0)
		fence = cycle(t, node.Client(), fence)
	}
	awaitAgreement(t, leader.Client(), len(mesh.Nodes))
}

// wantOnlyDead checks that `meshd members` answers on one side, and shows the other as dead.
func wantOnlyDead(t *testing.T, side, other []*testnet.Node) {
	t.Helper()
	for _, node := range side {
		members := wantJSON[[]api.Member](t, node.Run("members", "--json"))
		dead := deadAmong(members)
		if len(members) != len(side)+len(other) || !slices.Equal(dead, slices.Sorted(slices.Values(testnet.Names(other...)))) {
			t.Errorf("%s is cut off from %q, and lists %+v", node.Name(), testnet.Names(other...), members)
		}
	}
}
