package raftpatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const callTime = 3 * time.Second

// transport is the library's own, with every call passing through us in both directions.
type transport struct {
	*raft.NetworkTransport

	ctx           context.Context
	id            raft.ServerID
	entryBytes    int
	longestRetry  time.Duration
	heartbeatWait time.Duration             // for the main loop
	raft          atomic.Pointer[raft.Raft] // nil until NewRaft has returned
	store         *store

	calls  chan raft.RPC
	broken <-chan struct{}
}

func newTransport(ctx context.Context, config Config) *transport {
	id, broken := config.Settings.LocalID, make(chan struct{}, 1)
	t := &transport{
		ctx: ctx, id: id, entryBytes: config.EntryBytes, longestRetry: config.Settings.HeartbeatTimeout / 2,
		heartbeatWait: config.Settings.HeartbeatTimeout / 6, calls: make(chan raft.RPC), broken: broken,
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: streamLayer{Listener: config.Listener, ctx: ctx, id: id, dial: config.Dial, broken: broken},
			Logger: config.Settings.Logger, MaxPool: 3, Timeout: callTime, MsgpackUseNewTimeFormat: true,
			MaxRPCsInFlight: 1, // a pipeline would go round AppendEntries, which holds answers back
		}),
	}
	t.NetworkTransport.SetHeartbeatHandler(t.hear)
	return t
}

// Consumer gives Raft the calls that pass has seen.
func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// pass hands the network's calls on, so that our own can join them.
func (t *transport) pass() {
	for {
		select {
		case call := <-t.NetworkTransport.Consumer():
			if request, isPreVote := call.Command.(*raft.RequestPreVoteRequest); isPreVote {
				t.vouchFor(request)
			}
			t.deliver(call)
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) deliver(call raft.RPC) {
	select {
	case t.calls <- call:
	case <-t.ctx.Done():
	}
}

// StreamBroken has a value after a stream from another node has ended.
func (r *Raft) StreamBroken() <-chan struct{} { return r.transport.broken }
