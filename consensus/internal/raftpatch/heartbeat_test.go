package raftpatch

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestHeartbeatsWaitForTheMainLoop(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		follower, leader := c.prepare("b", voter("a"), standby("b")).start(), c.stockTransport("a")
		// Observers run on the main loop, so this one holds it up.
		resume := make(chan struct{})
		defer close(resume)
		follower.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
			if _, isVote := o.Data.(raft.RequestVoteRequest); isVote {
				<-resume
			}
			return false
		}))
		_ = leader.RequestVote("b", "b", &raft.RequestVoteRequest{RPCHeader: header("a")}, new(raft.RequestVoteResponse))

		_ = leader.AppendEntries("b", "b", &raft.AppendEntriesRequest{RPCHeader: header("a"), Term: 7}, new(raft.AppendEntriesResponse))
		c.expectOfStockOnly(follower.CurrentTerm() == 7, "lets a heartbeat change the term off the main loop")
	})
}

func TestALeaderOutlastsSlowDisksButNotStuckOnes(t *testing.T) {
	for stall, outlasts := range map[time.Duration]bool{callTime - heartbeat: true, callTime + 3*heartbeat: false} {
		onPatched(t, func(t *testing.T, c *cluster) {
			nodes := c.form(voter("a"), voter("b"), voter("c"))
			leader, resume := nodes[0], make(chan struct{})
			for _, follower := range nodes[1:] {
				follower.disk.setBefore(func([]*raft.Log) error {
					<-resume
					return nil
				})
			}
			write := leader.Apply([]byte{1}, 0)
			_, deposed := within(stall, func() bool { return leader.State() != raft.Leader })
			if leader.CommitIndex() == leader.LastIndex() {
				t.Error("an entry was committed that no follower had written")
			}
			close(resume)
			if err := write.Error(); deposed == outlasts || (err == nil) != outlasts {
				t.Errorf("after a stall of %v: deposed %v, and the write gave %v", stall, deposed, err)
			}
		})
	}
}
