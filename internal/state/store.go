package state

import (
	"context"
	"sync/atomic"
	"time"

	"meshd/internal/base/expr"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/transport"
)

// Log carries commands and queries to the leader's Machine; consensus.Node is one.
type Log interface {
	Propose(ctx context.Context, command []byte) ([]byte, error)
	Hurry(ctx context.Context, command []byte) ([]byte, error)
	Read(ctx context.Context, query []byte) ([]byte, error)
	Watch(ctx context.Context, query []byte) ([]byte, error)
	ReadFrom(ctx context.Context, replica transport.NodeID, query []byte) ([]byte, error)
	ReadStale(ctx context.Context, query []byte) (answer []byte, age *time.Duration, err error)
}

// Store is a node's way to the state. Each call looks for a quorum until its context ends.
type Store struct {
	log     Log
	require func(context.Context, meshversion.Version) error
	router  atomic.Pointer[router]
	routing *expr.Runner // its own, so that no flow holds up the adding of a task
	takes   openTakes
}

// NewStore returns a store on a log. require refuses a version after the oldest that the
// mesh has not reached, so that nothing enters the log which a member cannot apply.
func NewStore(log Log, require func(context.Context, meshversion.Version) error) *Store {
	s := &Store{log: log, require: require, routing: expr.NewRunner()}
	s.router.Store(new(router))
	return s
}

// Close ends the process that runs the routes.
func (s *Store) Close() { s.routing.Close() }

// Require refuses a version that the mesh has not reached.
func (s *Store) Require(ctx context.Context, needed meshversion.Version) error {
	if needed <= meshversion.Oldest {
		return nil
	}
	return s.require(ctx, needed)
}
