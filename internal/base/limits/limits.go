// Package limits holds every bound on what users and peers may send or store.
// docs/reference/limits.md gives the same table with what happens beyond each bound.
package limits

import "time"

// Locks and leases.
const (
	NameBytes       = 1 << 10 // a lock name; far above any real path
	PatternSegments = 64      // comparing two names costs the product of their segments
	NamesPerLock    = 1000    // names granted together; a large refactoring
	LabelBytes      = 256     // an owner or an idempotency key
	ReasonBytes     = 1 << 10

	MinTTL  = time.Second // shorter leases would not survive one slow disk write
	MaxTTL  = 24 * time.Hour
	MaxWait = 365 * 24 * time.Hour // what "no time limit" means on the wire

	ShortestSleep = time.Second      // a process that has not run for longer has been asleep
	WakingGrace   = 10 * time.Second // for a renewal after a sleep; covers an election

	Leases     = 100_000
	LeaseDepth = 32      // leases nested inside one another
	Waiters    = 100_000 // queued lock requests in the mesh
	StateBytes = 1 << 30 // all replicated state, as the state machine counts it
)

// SpoolBytes is how much output a command that runs long keeps for a reader that is stuck.
const SpoolBytes = 1 << 20

// Requests.
const (
	// Patience is how long a call looks for a node and a quorum.
	Patience = 10 * time.Second
	// SlowCall is how long a node that shows signs of life may work on one call.
	SlowCall = 5 * time.Minute
	// SlowMesh is how long a call is repeated while the leader is behind with its work.
	// It is well within RequestMemory, so that a write still takes effect once.
	SlowMesh = time.Minute

	// A request's outcome is remembered for RequestMemory, or until
	// RememberedRequests later ones have come, so that a retry takes effect once.
	RequestMemory      = 2 * time.Minute
	RememberedRequests = 1_000_000
	RememberedBytes    = 128 << 20

	RequestBytes     = 8 << 20 // an HTTP body: NamesPerLock full names, JSON-escaped
	PendingCommands  = 16_384  // writes waiting for the leader's log
	ProposedCommands = 2048    // under way from one node
	ProposedBytes    = 16 << 20
	ReceivedBytes    = 64 << 20 // of the large HTTP bodies that one node is serving
	BulkAtOnce       = 8        // of those, being decoded
	BulkWait         = time.Second
	SwampedBulkWait  = 20 * time.Millisecond // while others are being refused

	// ClockLead is how far a client's Lamport stamp may be ahead of the node's.
	// It keeps one bad header from exhausting every clock in the mesh.
	ClockLead = 1 << 32
)

// Nodes and connections.
const (
	NodeNameBytes  = 64
	NodeLabels     = 64
	Members        = 1024
	MinSecretChars = 16

	Connections = 16_384 // API connections to one node
	Handshakes  = 1024   // connections that have not yet said what they are; as many again may owe the token

	// `meshd up` starts a dead node again up to Restarts times in a row, with pauses that double.
	// A node that has run for LastRestartDelay starts the count afresh.
	Restarts          = 10
	FirstRestartDelay = 500 * time.Millisecond
	LastRestartDelay  = 30 * time.Second

	// HandshakeTime is how long a connection may take to say what it is.
	HandshakeTime = 5 * time.Second

	FrameBytes   = 256 << 20 // one message between nodes
	NestingDepth = 32        // containers inside one another in a message
)

// VotersFor keeps one voter below three members, since with two either could stop the other.
func VotersFor(eligible int) int {
	switch {
	case eligible >= 5:
		return 5
	case eligible >= 3:
		return 3
	}
	return 1
}
