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
	// While calls wait and no reply comes, the client asks who leads this often, and later less.
	firstLeaderCheck = 100 * time.Millisecond
	lastLeaderCheck  = time.Second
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
	var quiet, due time.Duration
	for replies := uint64(0); retry.Sleep(ctx, firstLeaderCheck, nil) == nil; {
		before := replies
		if replies = pipe.replies.Load(); replies != before || !pipe.isAwaited() {
			quiet, due = 0, 0
		} else if quiet += firstLeaderCheck; quiet >= due && pipe.isShortcut {
			due = quiet + min(quiet/4, lastLeaderCheck)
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
