package membership

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"meshd/api"
	"meshd/internal/base/codec"
	"meshd/internal/base/limits"
	"meshd/internal/base/meshversion"
	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// application is a newcomer's request to join.
type application struct {
	Member state.Member `msgpack:"m"`
	Addr   string       `msgpack:"a"`
}

// apply goes from a newcomer to any member, which passes it on to the leader as methodAdmit.
const apply transport.Method[application, *Roster] = "apply"

const (
	methodAdmit = "admit"
	// admissionsAtOnce keeps a crowd of newcomers from making each other's greetings late.
	admissionsAtOnce = 8
)

var errCrowded = api.Errorf(api.CodeBusy, "many nodes are joining at once")

func (s *Service) serveAdmission() {
	s.sideLane.Handle(string(apply), func(ctx context.Context, _ transport.NodeID, body []byte) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, limits.Patience)
		defer cancel()
		return s.Log.Forward(ctx, methodAdmit, body)
	})
	s.Log.HandleAsLeader(methodAdmit, func(ctx context.Context, _ transport.NodeID, body []byte) ([]byte, error) {
		var applicant application
		if err := codec.Unmarshal(body, &applicant); err != nil {
			return nil, err
		}
		if err := s.awaitTurn(ctx, applicant); err != nil {
			return nil, err
		}
		defer func() { <-s.turns }()
		leading, term := s.Log.Leading()
		if err := s.admit(ctx, applicant); err != nil {
			return nil, err
		}
		if leading == nil {
			return codec.Marshal(s.roster.Load())
		}
		return codec.Marshal(s.publish(term))
	})
}

// awaitTurn sends a newcomer away to ask again, which costs less than keeping its call alive.
// The oldest release, which sends no key, would give up instead.
func (s *Service) awaitTurn(ctx context.Context, applicant application) error {
	var overdue <-chan time.Time
	if applicant.Member.Key != "" {
		overdue = time.After(offerGap)
	}
	select {
	case s.turns <- struct{}{}:
		return nil
	case <-overdue:
		return errCrowded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) admit(ctx context.Context, applicant application) error {
	greeting, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	found, err := s.Transport.Greet(greeting, applicant.Addr)
	if err != nil || found.ID != applicant.Member.ID {
		return api.Errorf(api.CodeInvalid,
			"the mesh cannot reach this node at %s; give it a --listen or --advertise address that the other machines can reach", applicant.Addr)
	}
	var replaces transport.NodeID
	members, _ := s.Machine.Members()
	if holder, found := state.FindMember(members, applicant.Member.Name); found && holder.Standing == state.Active && holder.ID != applicant.Member.ID {
		if err := s.checkDead(ctx, holder); err != nil {
			return err
		}
		replaces = holder.ID
	}
	s.admitting.RLock()
	defer s.admitting.RUnlock()
	if err := found.Build.Check(s.Machine.Version()); err != nil {
		return err
	}
	s.Transport.Learn(transport.Peer{ID: applicant.Member.ID, Addr: applicant.Addr, Build: found.Build})
	s.roll.mark(found, true)
	return s.Store.Admit(ctx, recordAt(s.Machine.Version(), applicant.Member), replaces)
}

// recordAt leaves out what a mesh at a version cannot log.
func recordAt(v meshversion.Version, member state.Member) state.Member {
	if v.OrOldest() < meshversion.Needed(&member) {
		member.Key = ""
	}
	return member
}

// call finds out for itself whether a member is at its address, and with what build.
func (s *Service) call(ctx context.Context, id transport.NodeID) (meshversion.Build, error) {
	if id == s.Self.ID {
		return s.buildOf(id), nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	peer, _ := s.Transport.Lookup(id)
	found, err := s.Transport.Greet(ctx, peer.Addr)
	if err == nil && found.ID != id {
		err = transport.ErrOtherNode
	}
	return found.Build, err
}

// checkDead decides whether a member's name is free for another.
func (s *Service) checkDead(ctx context.Context, holder state.Member) error {
	switch _, err := s.call(ctx, holder.ID); {
	case err == nil:
		return state.NameTaken(holder)
	case errors.Is(err, transport.ErrOtherNode) || errors.Is(err, syscall.ECONNREFUSED) || !s.alive(holder.ID):
		return nil
	}
	return api.Errorf(api.CodeUnavailable, "the name %q belongs to a member that does not answer but is not yet known to be dead; try again", holder.Name)
}

// keepOwnRecord makes the log agree with this node's flags. It is also how a
// founder becomes a member.
func (s *Service) keepOwnRecord() {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Longest: time.Second}
	for s.ctx.Err() == nil {
		news := s.news.next()
		roster := s.roster.Load()
		recorded, found := roster.find(s.Self.ID)
		self := recordAt(roster.MeshVersion, s.Self)
		differs := recorded.NoVote != self.NoVote || !slices.Equal(recorded.Labels, self.Labels) || recorded.Key == "" && self.Key != ""
		if !found || recorded.Standing == state.Active && differs {
			_ = s.Store.Admit(s.ctx, self, "") // the roster will show whether it worked
			_ = backoff.Wait(s.ctx, nil)
			continue
		}
		select {
		case <-news:
		case <-s.ctx.Done():
		}
	}
}

// AwaitReady returns once a node that is new, or is its mesh's only voter, can
// serve, or after a few seconds. Any other may have to wait for its fellows, and so
// starts without them.
func (s *Service) AwaitReady(ctx context.Context) {
	voters, _ := s.Log.Replicas()
	alone := len(voters) == 1 && voters[0] == s.Self.ID
	s.awaitNews(ctx, callTime, func() bool {
		roster := s.roster.Load()
		_, listed := roster.find(s.Self.ID)
		rising := alone && s.sharedVersion(roster.Members) > roster.MeshVersion.OrOldest()
		return listed && !rising && (roster.Leader == "" && !alone || s.alive(roster.Leader))
	})
}
