package limits

import "time"

// Deciding where tasks go.
const (
	SolvedTogether = 24 // tasks in one solve; the rest of a component follow in the next
	PlacementTime  = 300 * time.Millisecond

	// A refused task rests, for twice as long each time.
	FirstRefusalRest = 2 * time.Millisecond
	LastRefusalRest  = 256 * time.Millisecond
	SolvedRefusals   = 2 // after which its component skips the rounds
)
