// Package membership gets nodes into and out of a mesh, and gives each one a view
// of it. The log says who is a member, gossip says who is alive, and the leader
// combines the two to choose the voters and to publish the roster.
package membership

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"meshd/consensus"
	"meshd/gossip"
	"meshd/internal/base/codec"
	"meshd/internal/base/retry"
	"meshd/internal/node/auth"
	"meshd/internal/node/datadir"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// Config gives the service the node's other parts.
type Config struct {
	Self  state.Member
	Seeds []string
	// Key is the private half of Self.Key.
	Key auth.MemberKey
	// Roster is the last that the node had, or the one that it was admitted with.
	Roster    *Roster
	Dir       *datadir.Dir
	Notebook  Notebook
	Transport *transport.Transport
	Log       *consensus.Node
	Machine   *state.Machine
	Store     *state.Store
	Logger    *slog.Logger
	// Quit is told that the node is no longer a member: with nil if it chose to leave.
	Quit func(error)
	// MostGossipers, if set, makes a smaller mesh count as large.
	MostGossipers int
}

// Service is one node's part in membership.
type Service struct {
	Config

	gossip *gossip.Gossip
	lane   *transport.Lane
	// sideLane carries a large mesh's rosters. It is the one for joining, so hanging up on it harms no other call.
	sideLane *transport.Lane

	turns     chan struct{} // of the admissions under way
	admitting sync.RWMutex  // written while the version is raised, so that no older build slips in
	adopting  sync.Mutex
	rotating  sync.Mutex
	roster    atomic.Pointer[Roster]
	contacts  atomic.Pointer[Contacts]
	news      signal // the roster or someone's liveness has changed
	fetching  atomic.Bool
	leaving   atomic.Bool
	stopping  atomic.Bool

	roll        roll
	calledTerm  uint64       // the latest in which a leader has called; under adopting
	callsToMiss atomic.Int32 // before this node takes the leader of a large mesh to be gone

	member        context.Context // ends when this node has departed
	endMembership context.CancelFunc

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

const (
	offerRoster  transport.Method[*Roster, offerReply] = "roster.offer"
	fetchRoster  transport.Method[struct{}, *Roster]   = "roster.fetch"
	offerChanges transport.Method[*Roster, version]    = "roster.relay"
	fetchChanges transport.Method[version, *Roster]    = "roster.changes"

	callTime = 3 * time.Second
)

// Start begins to gossip and to follow the roster.
func Start(config Config) (*Service, error) {
	s := &Service{
		Config: config, lane: config.Transport.Lane(transport.KindCall), sideLane: config.Transport.Lane(transport.KindJoin),
		turns: make(chan struct{}, admissionsAtOnce),
	}
	s.member, s.endMembership = context.WithCancel(context.Background())
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.install(config.Roster, config.Roster)
	var err error
	started := make(chan struct{}) // a hail is answered through gossip
	defer close(started)
	s.gossip, err = gossip.Start(gossip.Config{
		Transport: s.Transport, Logger: s.Logger, Seeds: s.Seeds,
		Members: s.fellowGossipers,
		Accepts: func(id transport.NodeID) bool {
			roster := s.roster.Load()
			return roster.gossips(s.Self.ID) && roster.gossips(id)
		},
		Told: func(packet []byte) {
			if <-started; s.ctx.Err() == nil {
				s.hearHail(packet)
			}
		},
		Changed: s.news.raise,
		Rumour:  func() []byte { return codec.MustMarshal(s.roster.Load().Version) },
		Heard: func(from transport.NodeID, rumour []byte) {
			var theirs version
			if codec.Unmarshal(rumour, &theirs) == nil {
				s.compareRosters(from, theirs)
			}
		},
	})
	if err != nil {
		s.cancel()
		return nil, err
	}
	s.refreshContacts(s.followed(config.Roster))
	offerRoster.Handle(s.lane, func(_ context.Context, _ transport.NodeID, offered *Roster) (offerReply, error) {
		s.adopt(offered)
		return s.replyTo(offered), nil
	})
	offerChanges.Handle(s.sideLane, func(_ context.Context, _ transport.NodeID, offered *Roster) (version, error) {
		s.adopt(offered)
		return s.roster.Load().basis(), nil
	})
	fetchRoster.Handle(s.lane, func(context.Context, transport.NodeID, struct{}) (*Roster, error) {
		return s.roster.Load(), nil
	})
	fetchChanges.Handle(s.sideLane, func(_ context.Context, _ transport.NodeID, has version) (*Roster, error) {
		return s.roster.Load().since(has), nil
	})
	s.serveAdmission()
	s.serveRotation()
	s.Transport.HandleInvitees(s.redeem)
	s.running.Go(s.followNews)
	s.running.Go(s.keepOwnRecord)
	s.running.Go(s.stewardWhileLeading)
	s.running.Go(s.relayRosters)
	s.running.Go(s.followRoll)
	return s, nil
}

func (s *Service) fellowGossipers() []transport.NodeID {
	roster := s.roster.Load()
	if !roster.gossips(s.Self.ID) {
		return nil
	}
	return slices.DeleteFunc(roster.present(), func(id transport.NodeID) bool { return !roster.gossips(id) })
}

// Goodbye tells the others that this node is stopping. It stays a member.
func (s *Service) Goodbye() {
	if s.stopping.Store(true); s.roster.Load().isLarge() {
		s.hail(s.Log.Leader(), hailGoodbye)
	}
	s.gossip.Goodbye()
}

// Close stops the service.
func (s *Service) Close() {
	s.cancel()
	s.gossip.Close()
	s.running.Wait()
}

// compareRosters repairs a lost offer: a node that is ahead of us has the roster.
func (s *Service) compareRosters(from transport.NodeID, theirs version) {
	if !theirs.after(s.roster.Load().Version) || s.fetching.Swap(true) {
		return
	}
	go func() {
		defer s.fetching.Store(false)
		// In a large mesh the offer may only be waiting for its turn. Failing that, asking
		// the leader keeps each node from linking to every other.
		ours := s.roster.Load()
		if sameTerm := ours.Version.Term == theirs.Term; ours.offerTime() > 0 && (sameTerm || ours.isLarge()) {
			if _ = retry.Sleep(s.ctx, ours.offerTime(), nil); sameTerm { // fetch checks ctx
				s.fetch(ours.Leader, theirs)
			}
		}
		s.fetch(from, theirs)
	}()
}

func (s *Service) fetch(from transport.NodeID, wanted version) {
	if from == "" || !wanted.after(s.roster.Load().Version) {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, callTime)
	defer cancel()
	if ours := s.roster.Load(); ours.isLarge() {
		defer s.sideLane.HangUp(from)
		if changes, err := fetchChanges.Call(ctx, s.sideLane, from, ours.basis()); err == nil {
			s.adopt(changes)
		}
	} else if roster, err := fetchRoster.Call(ctx, s.lane, from, struct{}{}); err == nil {
		s.adopt(roster)
	}
}

func (s *Service) adopt(offered *Roster) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if ours := s.roster.Load(); offered != nil && offered.Version.after(ours.Version) {
		if whole := ours.with(offered); whole != nil {
			if whole.isLarge() && whole.Leader == s.Self.ID { // that was before a restart, and it must not call the roll
				whole.Leader = ""
			}
			s.install(whole, offered)
		}
	}
}

// install takes a whole roster, and one that has at least all that is new in it.
func (s *Service) install(roster, changes *Roster) {
	for _, peer := range changes.Addrs {
		s.Transport.Learn(peer)
	}
	for _, member := range changes.Members {
		if member.Standing == state.Gone {
			s.Transport.Refuse(member.ID)
		}
	}
	s.Transport.SetMeshVersion(roster.MeshVersion)
	_ = s.Transport.Keys().Follow(roster.Secrets) // a node that cannot store it stops
	s.roster.Store(roster)
	if roster.Version.Term >= s.calledTerm {
		s.suggest(roster.Leader, roster.Version.Term, roster)
	}
	s.news.raise()
}

func (s *Service) suggest(leader transport.NodeID, term uint64, roster *Roster) {
	s.Log.Suggest(consensus.Hint{Leader: leader, Term: term, Replicas: slices.Concat(roster.Voters, roster.Standbys)})
}

// awaitNews reports whether something that follows from the roster or from liveness came true in time.
func (s *Service) awaitNews(ctx context.Context, patience time.Duration, isTrue func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for news := s.news.next(); !isTrue(); news = s.news.next() {
		select {
		case <-news:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// signal wakes everyone who waits for its next raising.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
