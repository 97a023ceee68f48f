package failures

import (
	"reflect"
	"slices"
	"testing"

	"meshd/api"
	"meshd/peer"
	"meshd/testnet"
)

// estate is what must outlive a restart of every node.
type estate struct {
	mesh    string
	members []string
	locks   []api.Lock
	fence   api.Fence // the last one issued, which no held lock shows
}

func buildEstate(t *testing.T, mesh *testnet.Mesh) *estate {
	t.Helper()
	leader := mesh.Leader()
	bare(t, mesh, leader).hold("deploy", noExpiry)
	_, fence := bare(t, mesh, leader).hold("migrate", noExpiry)
	c := leader.Client()
	return &estate{mesh: leader.Status().Mesh, members: idsOf(membersOf(t, c)), locks: allLocks(t, c), fence: cycle(t, c, fence)}
}

func (e *estate) check(t *testing.T, mesh *testnet.Mesh) {
	t.Helper()
	mesh.Settle()
	for _, node := range mesh.Nodes {
		c := node.Client()
		if id, members := node.Status().Mesh, idsOf(membersOf(t, c)); id != e.mesh || !slices.Equal(members, e.members) {
			t.Fatalf("%s was in mesh %s of %q, and is in %s of %q", node.Name(), e.mesh, e.members, id, members)
		}
		if locks := allLocks(t, c); len(locks) != 2 || !reflect.DeepEqual(locks, e.locks) {
			t.Fatalf("the locks were %+v, and %s lists %+v", e.locks, node.Name(), locks)
		}
		wantNoError(t, bare(t, mesh, node).renew(e.locks[0].Lease, ""))
		e.fence = cycle(t, c, e.fence)
	}
	wantExit(t, mesh.Run("lock", "-n", "deploy", "--", "true"), 75)
}

func TestAllNodesAreKilledAndReturnOnOtherAddressesWithOneHint(t *testing.T) {
	t.Parallel()
	mesh := testnet.Processes(t, 4)
	before := buildEstate(t, mesh)
	// The least helpful hint: a node that has no vote, and comes back last.
	hint := mesh.Nodes[slices.IndexFunc(mesh.Nodes, func(n *testnet.Node) bool { return !votes(n.Status().Role) })]
	for _, node := range mesh.Nodes {
		node.Kill()
	}

	addrs := testnet.FreeAddrs(t, len(mesh.Nodes))
	for i, node := range except(mesh.Nodes, hint) {
		node.Start(func(c *peer.Config) { c.Listen, c.Join = addrs[i+1], addrs[:1] })
	}
	hint.Start(func(c *peer.Config) { c.Listen, c.Join = addrs[0], nil })

	before.check(t, mesh)
	for _, member := range membersOf(t, mesh.Leader().Client()) {
		if !slices.Contains(addrs, member.Addr) {
			t.Errorf("%s is listed at %s, not at one of %q", member.Name, member.Addr, addrs)
		}
	}
	awaitAgreement(t, mesh.Client(), len(mesh.Nodes))
}

func TestAllNodesAreStoppedAndStartedInEveryOrder(t *testing.T) {
	t.Parallel()
	mesh := testnet.Processes(t, 3)
	before := buildEstate(t, mesh)
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for _, node := range mesh.Nodes {
			node.Stop()
		}
		for _, i := range order {
			mesh.Nodes[i].Start()
		}
		before.check(t, mesh)
	}
	awaitAgreement(t, mesh.Client(), len(mesh.Nodes))
}
