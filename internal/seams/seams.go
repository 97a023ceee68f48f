// Package seams lists the places where a test may replace or watch a node's
// surroundings. The zero Seams is the real world.
package seams

import (
	"time"

	"meshd/internal/transport"
)

// Seams are a node's replaceable edges.
type Seams struct {
	// Network opens the node's sockets.
	Network transport.Network
	// Observe sees every message that the node sends or receives.
	Observe func(transport.Message)
	// WallClock is what the leader writes into entries for people to read.
	WallClock func() time.Time
}

// Net returns the network to use.
func (s Seams) Net() transport.Network {
	if s.Network == nil {
		return transport.OS{}
	}
	return s.Network
}

// Now reads the wall clock.
func (s Seams) Now() time.Time {
	if s.WallClock == nil {
		return time.Now()
	}
	return s.WallClock()
}
