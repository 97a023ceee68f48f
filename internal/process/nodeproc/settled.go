package nodeproc

import (
	"context"
	"fmt"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/internal/base/limits"
	"meshd/internal/base/retry"
)

const settleInterval = 25 * time.Millisecond

// AwaitSettled waits until the nodes at addrs see each other alive, follow one
// leader, and have as many voters as a mesh gets when mayVote members may vote.
// If ctx ends first, the error says what was still missing. An empty secret is
// looked for in the usual places.
func AwaitSettled(ctx context.Context, secret string, addrs []string, mayVote int) error {
	return AwaitSettledAs(ctx, client.Config{Secret: secret}, addrs, mayVote)
}

// AwaitSettledAs is AwaitSettled for clients that need more than a secret.
func AwaitSettledAs(ctx context.Context, config client.Config, addrs []string, mayVote int) error {
	clients := make([]*client.Client, len(addrs))
	for i, addr := range addrs {
		config.Addrs, config.Fixed = []string{addr}, true
		c, err := client.New(config)
		if err != nil {
			return err
		}
		defer c.Close()
		clients[i] = c
	}
	var missing error
	for {
		began := time.Now()
		err := checkSettled(ctx, clients, limits.VotersFor(mayVote))
		if err == nil {
			return nil
		}
		if missing == nil || ctx.Err() == nil {
			missing = err
		}
		if retry.Sleep(ctx, max(settleInterval, time.Since(began)), nil) != nil { // leaves a large mesh half the time
			return api.Errorf(api.CodeUnavailable, "the mesh is not ready: %v", missing)
		}
	}
}

func checkSettled(ctx context.Context, clients []*client.Client, voters int) error {
	statuses := make([]api.Status, len(clients))
	for i, c := range clients {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		statuses[i] = status
		switch first := statuses[0]; {
		case status.Leader == "":
			return fmt.Errorf("%s knows no leader, and a majority of the %d voters must be running to elect one", status.Name, status.Voters)
		case status.Leader != first.Leader:
			return fmt.Errorf("%s follows %s, but %s follows %s", first.Name, first.Leader, status.Name, status.Leader)
		case status.Voters < voters:
			return fmt.Errorf("%s counts %d voters of %d", status.Name, status.Voters, voters)
		}
	}
	for i, c := range clients {
		members, err := c.Members(ctx)
		if err != nil {
			return err
		}
		states := make(map[string]api.MemberState, len(members))
		for _, member := range members {
			states[member.ID] = member.State
		}
		for _, other := range statuses {
			if states[other.ID] != api.StateAlive {
				return fmt.Errorf("%s does not see %s alive", statuses[i].Name, other.Name)
			}
		}
	}
	// Followers go on naming a dead leader for a while; only a read proves a quorum.
	_, err := clients[0].Locks(ctx)
	return err
}
