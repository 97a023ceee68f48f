package membership

import (
	"context"
	"errors"
	"slices"

	"meshd/api"
	"meshd/internal/datadir"
	"meshd/internal/state"
)

// Dismiss takes a member, named by its name or ID, out of the mesh for good, and
// returns once another has taken over its duties.
func (s *Service) Dismiss(ctx context.Context, request state.RequestID, who string, leaving bool) error {
	roster := s.roster.Load()
	member, found := state.FindMember(roster.Members, who)
	successor := func(other state.Member) bool {
		return other.ID != member.ID && other.Standing == state.Active && !other.NoVote && s.gossip.Alive(other.ID)
	}
	if found && len(roster.Voters) == 1 && roster.Voters[0] == member.ID && !slices.ContainsFunc(roster.Members, successor) {
		return state.LastVoter(member)
	}
	id, err := s.Store.Dismiss(ctx, request, who, leaving)
	if err != nil {
		return err
	}
	if id != s.Self.ID {
		return s.Store.AwaitDeparture(ctx, id)
	}
	// The leader will not answer a node that is gone, so watch for the refusal.
	s.leaving.Store(leaving)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.departed:
			cancel()
		case <-ctx.Done():
		}
	}()
	err = s.Store.AwaitDeparture(ctx, id)
	select {
	case <-s.departed:
		return nil
	default:
		return err
	}
}

// depart ends this node's life as a member. Its Raft state stays with its ID.
func (s *Service) depart(record state.Member) {
	self := s.Transport.Self()
	err := errors.Join(
		s.Dir.SetIdentity(datadir.Identity{ID: self.ID, Mesh: self.Mesh, Name: s.Self.Name, Stage: datadir.Removed}),
		s.Notebook.erase(),
	)
	if err == nil && record.LeftMilli == 0 && !s.leaving.Load() {
		err = api.Errorf(api.CodeDenied, "node %s has been removed from its mesh; delete %s to start as a new node", s.Self.Name, s.Dir.Path)
	}
	close(s.departed)
	s.Quit(err)
}
