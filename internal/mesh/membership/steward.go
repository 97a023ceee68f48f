package membership

import (
	"context"
	"slices"
	"sync"
	"time"

	"meshd/consensus"
	"meshd/internal/base/codec"
	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// offerGap lets changes that come together, as when many nodes join, share one offer.
const offerGap = 20 * time.Millisecond

func (s *Service) stewardWhileLeading() {
	for s.ctx.Err() == nil {
		stirred := s.Log.Stirred()
		if leading, term := s.Log.Leading(); leading != nil && leading.Err() == nil {
			s.steward(leading, term)
			continue
		}
		select {
		case <-stirred:
		case <-s.ctx.Done():
		}
	}
}

// steward is the leader's work: choose the voters, see departures through, raise the
// mesh version, and tell everyone.
func (s *Service) steward(leading context.Context, term uint64) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(leading, cancel)()
	s.publish(term) // or the first offer, which does not wait, could name the last leader
	var offering sync.WaitGroup
	offering.Go(func() { s.offerRosters(ctx) })

	backoff := retry.Backoff{First: 20 * time.Millisecond, Longest: time.Second}
	for ctx.Err() == nil {
		news := s.news.next()
		members, admitted := s.Machine.Members()
		s.publish(term)
		raised, err := s.raiseVersion(ctx)
		if raised {
			continue
		}
		changed, unsettled := s.Log.Rebalance(ctx, s.candidates(members))
		if changed || s.retireRelieved(ctx, members) {
			backoff.Reset()
			continue
		}
		var again <-chan time.Time
		if unsettled || err != nil {
			again = time.After(backoff.Next())
		}
		select {
		case <-news:
		case <-admitted:
		case <-again:
		case <-ctx.Done():
		}
	}
	offering.Wait()
	s.announceVacancy(term)
}

func (s *Service) candidates(members []state.Member) []consensus.Candidate {
	var candidates []consensus.Candidate
	for _, member := range members {
		if member.Standing == state.Active {
			candidates = append(candidates, consensus.Candidate{ID: member.ID, MayVote: !member.NoVote, Alive: s.alive(member.ID)})
		}
	}
	return candidates
}

func (s *Service) retireRelieved(ctx context.Context, members []state.Member) (retired bool) {
	voters, standbys := s.Log.Replicas()
	for _, member := range members {
		if member.Standing == state.Departing && !slices.Contains(voters, member.ID) && !slices.Contains(standbys, member.ID) {
			retired = s.Store.Retire(ctx, member.ID) == nil || retired
		}
	}
	return retired
}

// publish makes this leader's roster current, and returns it.
func (s *Service) publish(term uint64) *Roster {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	last := s.roster.Load()
	if last.Version.Term > term || last.Version.Term == term && last.Leader == "" {
		return last
	}
	next := Roster{
		Version: version{Term: term, Serial: last.Version.Serial + 1}, Leader: s.Self.ID,
		MeshVersion: s.Machine.Version(), Secrets: s.Machine.SecretHistory(),
	}
	next.Members, _ = s.Machine.Members()
	next.Voters, next.Standbys = s.Log.Replicas()
	s.divide(&next, last)
	roster := next.withAddrs(s.Transport)
	if !roster.noteChanges(last) {
		return last
	}
	s.install(roster, roster.since(last.Version))
	return roster
}

// announceVacancy lets spares learn, through gossip, that this leadership is over.
func (s *Service) announceVacancy(term uint64) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if vacant := *s.roster.Load(); vacant.Version.Term == term {
		vacant.Version.Serial++
		vacant.Leader = ""
		s.install(&vacant, new(Roster))
	}
}

// offerRosters sends each new roster to every live member at once, unless the mesh is
// large. Gossip repairs an offer that is lost.
func (s *Service) offerRosters(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	offered := map[transport.NodeID]version{}
	for {
		news := s.news.next()
		roster := s.roster.Load()
		encoded := sync.OnceValue(func() []byte { return codec.MustMarshal(roster) })
		members := roster.Members
		if roster.isLarge() {
			members = nil
			clear(offered)
		}
		for _, member := range members {
			if !s.gossip.Alive(member.ID) {
				delete(offered, member.ID)
			} else if member.ID != s.Self.ID && roster.Version.after(offered[member.ID]) {
				offered[member.ID] = roster.Version
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, callTime)
					defer cancel()
					if reply, err := s.lane.Call(ctx, member.ID, string(offerRoster), encoded()); err == nil {
						s.learnFrom(reply)
					}
				})
			}
		}
		_ = retry.Sleep(ctx, offerGap+roster.gap(sendGapPerMember), nil)
		select {
		case <-news:
		case <-ctx.Done():
			return
		}
	}
}
