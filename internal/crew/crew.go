// Package crew runs jobs each on a goroutine of its own, and reuses those that are idle:
// a new one would have to grow its stack again for every call.
package crew

import (
	"context"
	"sync/atomic"
)

const mostIdle = 128

// Crew is safe for concurrent use.
type Crew struct {
	jobs chan func()
	done <-chan struct{}
	idle atomic.Int32
}

// New returns a crew whose idle goroutines end with ctx.
func New(ctx context.Context) *Crew { return &Crew{jobs: make(chan func()), done: ctx.Done()} }

// Go never waits.
func (c *Crew) Go(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

func (c *Crew) work(job func()) {
	for job != nil {
		job()
		if job = nil; c.idle.Add(1) <= mostIdle {
			select {
			case job = <-c.jobs:
			case <-c.done:
			}
		}
		c.idle.Add(-1)
	}
}
