package failures

import (
	"slices"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

func TestTheSecondOfTwoNodesMayVanish(t *testing.T) {
	t.Parallel()
	for name, vanish := range map[string]func(*testnet.Node){"killed": (*testnet.Node).Kill, "frozen": (*testnet.Node).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mesh := testnet.Processes(t, 2)
			first, second := mesh.Nodes[0], mesh.Nodes[1]
			_, held := bare(t, mesh, second).hold("x", noExpiry)

			vanish(second)
			fence := held
			testnet.Await(t, "the second to be given up, with service all the while", func() bool {
				fence = cycle(t, first.Client(), fence)
				return slices.Contains(deadAmong(membersOf(t, first.Client())), second.Name())
			})
			first.Kill()
			first.Start()
			cycle(t, first.Client(), fence)
			wantHeld(t, first.Client(), "x", held)
			wantExit(t, first.Run("lock", "y", "--", "true"), 0)
		})
	}
}

// Without replacement, the third death among five voters would end the service.
func TestSevenNodesServeDownToTheLastThree(t *testing.T) {
	t.Parallel()
	const voters = 5
	mesh := testnet.Processes(t, 7)
	c := mesh.Client()
	held := hold(t, newLease(t, c, "holder", 2*ridesOutAnElection), "x")
	fence := held.Fence()

	for left := 6; left >= 3; left-- {
		victim := mesh.Leader()
		if left%2 == 1 {
			followers := mesh.Followers()
			victim = followers[slices.IndexFunc(followers, func(n *testnet.Node) bool { return votes(n.Status().Role) })]
		}
		victim.Kill()
		fence = cycle(t, c, fence)
		testnet.Await(t, "a standby, if there is one, to take the vote of "+victim.Name(), func() bool {
			seated := slices.DeleteFunc(membersOf(t, mesh.Leader().Client()), func(m api.Member) bool { return !votes(m.Role) })
			running := testnet.Names(mesh.Running()...)
			return len(seated) == voters &&
				len(slices.DeleteFunc(seated, func(m api.Member) bool { return !slices.Contains(running, m.Name) })) == min(voters, left)
		})
		fence = cycle(t, c, fence)
		wantHeld(t, c, "x", held.Fence())
	}

	wantNoError(t, held.Context().Err())
	for _, node := range mesh.Running() {
		wantExit(t, node.Run("lock", "y", "--", "true"), 0)
	}
	awaitAgreement(t, c, 3)
}
