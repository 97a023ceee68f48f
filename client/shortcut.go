package client

import (
	"context"
	"slices"
	"time"

	"meshd/internal/base/retry"
)

// A busy client's pipeline goes straight to the leader, which saves each call two messages. All else
// still goes to the client's own node, which also says who leads. Any node takes any call, so a
// shortcut that is out of date only costs time.

const (
	leaderCheck = 100 * time.Millisecond
	// While calls wait and no reply comes, the client asks who leads: often until a frozen leader would have been replaced, and later less.
	quickestLeaderCheck = 50 * time.Millisecond
	slowestLeaderCheck  = time.Second
)

// shortcutFrom returns the leader's address, or "" if that is the node itself or is not one that the client may use.
func (l *nodeList) shortcutFrom(addr string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leader == addr || !slices.Contains(l.addrs, l.leader) {
		return ""
	}
	return l.leader
}

// followLeader closes a pipeline once it no longer goes where a new one would. The calls on a
// shortcut do not wait for that, since the old leader may be frozen; they go again by HTTP.
func (c *Client) followLeader(ctx context.Context, target *node, pipe *callPipe, shortcut string) {
	var quiet time.Duration
	for replies, gap := uint64(0), leaderCheck; retry.Sleep(ctx, gap, nil) == nil; {
		before := replies
		if replies = pipe.replies.Load(); replies != before || !pipe.isAwaited() || !pipe.isShortcut {
			quiet, gap = 0, leaderCheck
		} else {
			quiet += gap
			gap = min(max(quiet/10, quickestLeaderCheck), slowestLeaderCheck)
			c.askWhoLeads(ctx, target)
		}
		switch {
		case c.nodes.shortcutFrom(target.addr) == shortcut:
		case pipe.isShortcut:
			pipe.breakOff()
			return
		default:
			pipe.retire()
			target.traffic.drop(pipe)
			return
		}
	}
}

func (c *Client) askWhoLeads(ctx context.Context, target *node) {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	_ = c.ping(ctx, target) // it is asked again
}
