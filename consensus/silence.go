package consensus

import (
	"context"
	"time"

	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
)

// Raft takes up to three heartbeatTimeouts to give up on a leader. One that sends no heartbeat, and does not
// answer a call on the lane either, where nothing waits for a disk, is frozen or cut off. It is replaced like one that is dead.
const (
	quietBeforeAsking = 300 * time.Millisecond
	timeToAnswer      = 200 * time.Millisecond
)

func (n *Node) watchForSilence() {
	for wait := quietBeforeAsking; retry.Sleep(n.ctx, wait, nil) == nil; {
		_, id := n.raft.LeaderWithID()
		leader, heard := transport.NodeID(id), n.raft.LastContact()
		if wait = quietBeforeAsking - time.Since(heard); wait > 0 {
			continue
		}
		if wait = quietBeforeAsking; leader == "" || leader == n.id {
			continue
		}
		n.askAfter(leader, heard)
		// The other voters last heard from it at other moments, so they may agree only a little later.
		for until := time.Now().Add(timeToAnswer); n.findsSilence() && n.replaceDeadLeader() && time.Now().Before(until); {
			time.Sleep(2 * leaderCheckGap)
		}
	}
}

// askAfter notes whether a leader that was last heard from at some time is silent.
func (n *Node) askAfter(leader transport.NodeID, heard time.Time) {
	if n.answers(leader) {
		n.silentSince.Store(nil)
	} else {
		n.silentSince.Store(&heard)
	}
}

// answers is true also if this node was itself held up, and so cannot tell.
func (n *Node) answers(leader transport.NodeID) bool {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(n.ctx, timeToAnswer)
	defer cancel()
	if _, err := askProgress.Call(ctx, n.lane, leader, struct{}{}); err == nil {
		return true
	}
	<-ctx.Done() // a broken link fails at once, and the leader gets its time all the same
	return time.Since(asked) > timeToAnswer*5/4
}

// findsSilence reports whether the leader has failed to answer, and has not been heard from since.
func (n *Node) findsSilence() bool {
	since := n.silentSince.Load()
	return since != nil && since.Equal(n.raft.LastContact())
}
