package client

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"meshd/internal/base/limits"
	"meshd/internal/base/retry"
)

const (
	// progressGap is the time between two words on a slow call.
	progressGap = 10 * time.Second
	// A node is checked this often while a call queues there, which renewals do anyway,
	// and while it works on one, so that a frozen node costs little more than attemptTime.
	waitingPulse = longestRenewalGap + time.Second
	workingPulse = time.Second
)

// pulse is a node's last sign of life. All the calls that wait there share one check.
type pulse struct {
	checking sync.Mutex
	last     atomic.Pointer[time.Time]
}

// alive reports whether a node has answered anything lately, or does now.
func (c *Client) alive(ctx context.Context, target *node, lately time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	target.pulse.checking.Lock()
	defer target.pulse.checking.Unlock()
	if last := target.pulse.last.Load(); last != nil && time.Since(*last) < lately {
		return true
	}
	if isUnreachable(c.ping(ctx, target)) {
		return false
	}
	target.pulse.last.Store(new(time.Now()))
	return true
}

// ping is a read for the sake of its headers, which tell of the mesh and its leader. It costs the
// same in a mesh of any size. The oldest release lacks the route, but its refusal has those headers too.
func (c *Client) ping(ctx context.Context, target *node) error {
	body, err := c.open(ctx, target, get("/v1/whoami"))
	if err == nil {
		_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
		_ = body.Close()
	}
	return err
}

// watchdog tells a slow attempt from one whose node has frozen or been cut off.
type watchdog struct {
	lengthy atomic.Bool // as in request
	timer   *time.Timer
	stopped atomic.Bool
}

// watch calls abandon once the attempt is out of time, or its node shows no sign of life.
func (c *Client) watch(ctx context.Context, target *node, r request, abandon func()) *watchdog {
	w, began := new(watchdog), time.Now()
	due := began.Add(r.remainingWait() + attemptTime)
	w.lengthy.Store(r.lengthy)
	first := min(time.Until(due), waitingPulse)
	if r.lengthy {
		first = workingPulse
	}
	w.timer = time.AfterFunc(first, func() {
		for told := due.Add(-progressGap); ; {
			overdue := !time.Now().Before(due)
			gap, allowed := waitingPulse, due
			if w.lengthy.Load() {
				gap, allowed = workingPulse, due.Add(limits.SlowCall+r.transferTime())
			}
			checking, cancel := context.WithDeadline(ctx, allowed)
			lives := checking.Err() == nil && c.alive(checking, target, gap)
			cancel()
			switch {
			case w.stopped.Load():
				return
			case !lives:
				abandon()
				return
			case r.remainingWait() > 0:
				c.note(target, nil) // with no quorum it would have said so by now
			case overdue && time.Since(told) >= progressGap:
				told = time.Now()
				go c.notify("the node at %s is still at work on this, after %v", target.addr, time.Since(began).Round(time.Second))
			}
			if r.working != nil {
				r.working()
			}
			if retry.Sleep(ctx, min(gap, time.Until(allowed)), nil) != nil {
				return
			}
		}
	})
	return w
}

func (w *watchdog) stop() {
	w.stopped.Store(true)
	w.timer.Stop()
}
