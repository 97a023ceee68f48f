package raftpatch

import (
	"time"

	"github.com/hashicorp/raft"
)

// SetHeartbeatHandler declines Raft's fast path, which changes term and state
// off the main loop and can let logs diverge (raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// hear gives a heartbeat to the main loop. While that waits for the disk, it answers the present
// term's leader itself, who would otherwise step down. The answer changes nothing here and commits
// nothing there. A node that is stuck for longer than a call may take stops answering.
func (t *transport) hear(call raft.RPC) {
	select {
	case t.calls <- call:
		return
	case <-time.After(t.heartbeatWait):
	}
	heartbeat, r := call.Command.(*raft.AppendEntriesRequest), t.raft.Load()
	if r == nil || r.CurrentTerm() != heartbeat.Term || time.Since(r.LastContact()) > callTime {
		t.deliver(call)
		return
	}
	own := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(t.id), Addr: []byte(t.id)}
	call.Respond(&raft.AppendEntriesResponse{RPCHeader: own, Term: heartbeat.Term, Success: true}, nil)
}
