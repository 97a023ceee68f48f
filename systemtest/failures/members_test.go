package failures

import (
	"slices"
	"testing"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

func membersOf(t *testing.T, c *client.Client) []api.Member {
	t.Helper()
	members, err := c.Members(t.Context())
	wantNoError(t, err)
	return members
}

func idsOf(members []api.Member) (ids []string) {
	for _, member := range members {
		ids = append(ids, member.ID)
	}
	return slices.Sorted(slices.Values(ids))
}

func deadAmong(members []api.Member) (names []string) {
	for _, member := range members {
		if member.State == api.StateDead {
			names = append(names, member.Name)
		}
	}
	return names
}

func votes(role api.Role) bool { return role == api.RoleLeader || role == api.RoleVoter }

func except(nodes []*testnet.Node, left ...*testnet.Node) []*testnet.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *testnet.Node) bool { return slices.Contains(left, n) })
}

// awaitAgreement waits until so many replicas give their hashes, which must never differ.
func awaitAgreement(t *testing.T, c *client.Client, replicas int) {
	t.Helper()
	testnet.Await(t, "every replica's hash", func() bool {
		audit, err := c.Audit(t.Context())
		wantNoError(t, err)
		if !audit.Equal {
			t.Fatalf("the replicas differ: %+v", audit)
		}
		return len(slices.DeleteFunc(audit.Replicas, func(r api.ReplicaHash) bool { return r.Hash == "" })) == replicas
	})
}

// A placement picks the node that a fault will hit.
type placement func(*testnet.Mesh) *testnet.Node

// onLeaderAndFollower runs a test once for each.
func onLeaderAndFollower(t *testing.T, test func(*testing.T, placement)) {
	t.Parallel()
	for name, pick := range map[string]placement{
		"leader":   (*testnet.Mesh).Leader,
		"follower": func(m *testnet.Mesh) *testnet.Node { return m.Followers()[0] },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, pick)
		})
	}
}
