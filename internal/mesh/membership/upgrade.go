package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"meshd/api"
	"meshd/internal/base/codec"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// greetingsAtOnce keeps a large mesh's handshakes from making each other late.
const greetingsAtOnce = 32

// buildOf is the zero Build, which counts as the oldest, for a member that has told nothing.
func (s *Service) buildOf(id transport.NodeID) meshversion.Build {
	peer, _ := s.Transport.Lookup(id)
	return peer.Build
}

// sharedVersion is the newest that every member can run, dead ones included, as last heard.
func (s *Service) sharedVersion(members []state.Member) meshversion.Version {
	shared := s.buildOf(s.Self.ID).Newest.OrOldest()
	for _, member := range members {
		if member.Standing != state.Gone {
			shared = min(shared, s.buildOf(member.ID).Newest.OrOldest())
		}
	}
	return shared
}

// raiseVersion is the leader's part: it logs a version as soon as every member can run it.
func (s *Service) raiseVersion(ctx context.Context) (raised bool, err error) {
	members, _ := s.Machine.Members()
	if len(members) == 0 || s.sharedVersion(members) <= s.Machine.Version() {
		return false, nil
	}
	if err := s.askAgain(ctx, members); err != nil {
		return false, err
	}
	s.admitting.Lock()
	defer s.admitting.Unlock()
	// An admission whose caller has given up may still be on its way to the log.
	if _, err := s.Store.Index(ctx); err != nil {
		return false, err
	}
	members, _ = s.Machine.Members()
	to := s.sharedVersion(members)
	if to <= s.Machine.Version() || ctx.Err() != nil {
		return false, nil
	}
	err = s.Store.RaiseVersion(ctx, to)
	return err == nil, err
}

var errRolledBack = errors.New("a member has gone back to an older build")

// askAgain finds a member that was rolled back since this node last heard of it, even one
// that is still starting. One that is down counts as it last was.
func (s *Service) askAgain(ctx context.Context, members []state.Member) error {
	var greeting errgroup.Group
	greeting.SetLimit(greetingsAtOnce)
	wanted := s.sharedVersion(members)
	for _, member := range members {
		if member.Standing == state.Gone {
			continue
		}
		greeting.Go(func() error {
			if build, err := s.call(ctx, member.ID); err == nil && !build.Runs(wanted) {
				return errRolledBack
			}
			return nil
		})
	}
	return greeting.Wait()
}

// offerReply has the builds that an offered roster lacked. A leader that has just been upgraded
// has no other way to learn that of a dead member.
type offerReply struct {
	Peers []transport.Peer `msgpack:"p,omitempty"`
}

func (s *Service) replyTo(offered *Roster) (reply offerReply) {
	if offered == nil {
		return reply
	}
	for _, told := range offered.Addrs {
		if known, _ := s.Transport.Lookup(told.ID); told.Build.Newest == 0 && known.Build.Newest != 0 && known.Epoch >= told.Epoch {
			reply.Peers = append(reply.Peers, known)
		}
	}
	return reply
}

func (s *Service) learnFrom(encoded []byte) {
	var reply offerReply
	if codec.Unmarshal(encoded, &reply) != nil || len(reply.Peers) == 0 {
		return
	}
	for _, peer := range reply.Peers {
		s.Transport.Learn(peer)
	}
	s.news.raise()
}

// Upgrade names the members that cannot run all that this node can, or is nil. It needs no quorum.
func (s *Service) Upgrade() *api.Upgrade {
	to := s.buildOf(s.Self.ID).Newest.OrOldest()
	if laggards := s.laggards(to); len(laggards) > 0 {
		return &api.Upgrade{To: int(to), HeldBackBy: laggards}
	}
	return nil
}

func (s *Service) laggards(to meshversion.Version) (laggards []api.Laggard) {
	for _, member := range s.roster.Load().Members {
		build := s.buildOf(member.ID)
		if member.Standing != state.Active || build.Newest.OrOldest() >= to {
			continue
		}
		laggard := api.Laggard{Name: member.Name, State: s.stateOf(member.ID), Version: build.String(), Fix: "restart it with the new meshd"}
		if laggard.State != api.StateAlive {
			laggard.Fix = fmt.Sprintf("start it with the new meshd, or remove it for good with `meshd remove %s`", member.Name)
		}
		laggards = append(laggards, laggard)
	}
	slices.SortFunc(laggards, func(a, b api.Laggard) int { return cmp.Compare(a.Name, b.Name) })
	return laggards
}

// Require refuses a version that the mesh has not reached, and names who holds it back.
func (s *Service) Require(ctx context.Context, needed meshversion.Version) error {
	if s.roster.Load().MeshVersion.OrOldest() >= needed {
		return nil
	}
	laggards := s.laggards(needed)
	if len(laggards) == 0 { // the rise is on its way
		return s.awaitVersion(ctx, needed)
	}
	const mostNamed = 5
	var named []string
	for _, laggard := range laggards[:min(len(laggards), mostNamed)] {
		named = append(named, fmt.Sprintf("%s (%s)", laggard.Name, laggard.State))
	}
	if more := len(laggards) - mostNamed; more > 0 {
		named = append(named, fmt.Sprint(more, " more"))
	}
	return api.Errorf(api.CodeInvalid, "this needs mesh version %d, and the mesh is held at %d by %s; `meshd status` says what to do",
		needed, s.roster.Load().MeshVersion.OrOldest(), strings.Join(named, ", "))
}

func (s *Service) awaitVersion(ctx context.Context, needed meshversion.Version) error {
	if s.awaitNews(ctx, callTime, func() bool { return s.roster.Load().MeshVersion >= needed }) {
		return nil
	}
	return api.Errorf(api.CodeUnavailable, "this needs mesh version %d, which every member can run and no leader has logged yet; see `meshd members`", needed)
}
