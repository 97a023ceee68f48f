package membership

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"meshd/clock"
	"meshd/internal/base/codec"
	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
)

// Gossip makes every node keep, and retell, the state of every other. So in a large mesh only a few
// gossip. The leader calls the roll instead, by one packet to each member, and the roster says who is down.

const (
	mostGossipers = 32

	shortestRoll  = 500 * time.Millisecond
	rollPerMember = 2 * time.Millisecond
	// missesAllowed counts calls and not time, which forgives a node its own pauses.
	missesAllowed = 5
	// callsAtOnce keeps the answers within a socket's buffer.
	callsAtOnce = 32
	// A node that hears no leader looks for one less and less often, since all the others are looking too.
	firstSearchGap   = 2 * time.Second
	longestSearchGap = 16 * time.Second
)

// hail is the roll call's packet.
type hail struct {
	Form hailForm       `msgpack:"f"`
	From transport.Peer `msgpack:"p"`
	Has  version        `msgpack:"v"`
}

// hailForm's values are on the wire.
type hailForm uint8

const (
	hailCall     hailForm = iota // from the leader
	hailQuestion                 // from a node that misses those calls
	hailAnswer
	hailGoodbye
)

func (r *Roster) rollTime() time.Duration {
	return max(shortestRoll, rollPerMember*time.Duration(r.size()))
}

// roll is the leader's count of the calls that each member has missed. One that it lacks is down.
type roll struct {
	mu     sync.Mutex
	missed map[transport.NodeID]int
	epochs map[transport.NodeID]clock.Time // as each last answered
}

func (r *roll) restart(alive []transport.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.missed, r.epochs = map[transport.NodeID]int{}, map[transport.NodeID]clock.Time{}
	for _, id := range alive {
		r.missed[id] = 0
	}
}

// mark reports whether that is news for the roster: another verdict, or a restart.
func (r *roll) mark(peer transport.Peer, alive bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, was := r.missed[peer.ID]
	epoch := r.epochs[peer.ID]
	switch {
	case r.missed == nil || peer.Epoch < epoch:
		return false
	case !alive:
		delete(r.missed, peer.ID)
		return was
	}
	r.missed[peer.ID], r.epochs[peer.ID] = 0, peer.Epoch
	return !was || peer.Epoch > epoch
}

// call reports whether the member is now given up.
func (r *roll) call(id transport.NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	missed, alive := r.missed[id]
	if missed >= missesAllowed {
		delete(r.missed, id)
	} else if alive {
		r.missed[id]++
	}
	return missed >= missesAllowed
}

func (r *roll) down(members []transport.NodeID) []transport.NodeID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(func(yield func(transport.NodeID) bool) {
		for _, id := range members {
			if _, alive := r.missed[id]; !alive && !yield(id) {
				return
			}
		}
	})
}

// divide fills in who gossips and who is down, if the leader's next roster is that of a large mesh.
func (s *Service) divide(next, last *Roster) {
	present, most := next.present(), cmp.Or(s.MostGossipers, mostGossipers)
	if next.MeshVersion < rollCallVersion || len(present) <= most {
		return
	}
	if !last.isLarge() || last.Leader != s.Self.ID || last.Version.Term != next.Version.Term {
		s.roll.restart(slices.DeleteFunc(last.present(), func(id transport.NodeID) bool { return !s.alive(id) }))
	}
	s.roll.mark(s.Transport.Self(), true)
	next.Down = s.roll.down(present)
	// The replicas have to find each other when there is no leader.
	next.Gossipers = slices.Concat(next.Voters, next.Standbys)
	for _, id := range present {
		if len(next.Gossipers) < most && !slices.Contains(next.Gossipers, id) {
			next.Gossipers = append(next.Gossipers, id)
		}
	}
}

// followRoll calls the roll while this node leads a large mesh, and otherwise sees that it is called.
func (s *Service) followRoll() {
	searching := retry.Backoff{First: firstSearchGap, Longest: longestSearchGap}
	for s.ctx.Err() == nil {
		news, roster := s.news.next(), s.roster.Load()
		switch {
		case !roster.isLarge():
			select {
			case <-news:
			case <-s.ctx.Done():
			}
		case roster.Leader == s.Self.ID:
			s.callRoll(roster)
		case s.isCalled():
			searching.Reset()
			_ = retry.Sleep(s.ctx, roster.rollTime(), nil) // the loop checks ctx
			if s.callsToMiss.Add(-1) == 0 {
				s.news.raise()
			}
		default:
			s.search(roster, searching.Next())
		}
	}
}

func (s *Service) callRoll(roster *Roster) {
	present := roster.present()
	gap, due := roster.rollTime()/time.Duration(len(present)), time.Now()
	for some := range slices.Chunk(present, callsAtOnce) {
		for _, id := range some {
			if id == s.Self.ID {
				continue
			}
			if s.roll.call(id) {
				s.news.raise()
			}
			s.hail(id, hailCall)
		}
		if due = due.Add(gap * time.Duration(len(some))); retry.Sleep(s.ctx, time.Until(due), nil) != nil {
			return
		}
	}
}

func (s *Service) isCalled() bool { return s.callsToMiss.Load() > 0 }

// search tells the leader where this node is. Failing that it greets others, who have the
// newest roster, and whose handshake says if this node has been removed or left behind.
func (s *Service) search(roster *Roster, patience time.Duration) {
	s.hail(roster.Leader, hailQuestion)
	if s.awaitNews(s.ctx, patience+roster.rollTime(), func() bool { return s.isCalled() || s.roster.Load().Leader != roster.Leader }) {
		return
	}
	addrs := slices.Clone(s.Seeds)
	for _, among := range [][]transport.NodeID{roster.Gossipers, roster.present()} {
		if peer, known := s.Transport.Lookup(among[rand.IntN(len(among))]); known && peer.ID != s.Self.ID {
			addrs = append(addrs, peer.Addr)
		}
	}
	greetings := greetAll(s.ctx, s.Transport, addrs)
	for range addrs {
		if g := <-greetings; g.err == nil {
			s.hail(g.peer.ID, hailQuestion)
		}
	}
}

func (s *Service) hail(id transport.NodeID, form hailForm) {
	if id != "" && (form == hailGoodbye || !s.stopping.Load()) {
		s.gossip.Tell(id, codec.MustMarshal(hail{Form: form, From: s.Transport.Self(), Has: s.roster.Load().Version}))
	}
}

// followCaller sends this node's requests to a new leader at once, in case its roster is held up.
func (s *Service) followCaller(call hail) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if roster := s.roster.Load(); call.Has.Term > max(s.calledTerm, roster.Version.Term) {
		s.calledTerm = call.Has.Term
		s.suggest(call.From.ID, call.Has.Term, roster)
	}
}

func (s *Service) hearHail(packet []byte) {
	var h hail
	if codec.Unmarshal(packet, &h) != nil {
		return
	}
	roster := s.roster.Load()
	leads := roster.isLarge() && roster.Leader == s.Self.ID
	s.Transport.Learn(h.From)
	if leads && s.roll.mark(h.From, h.Form != hailGoodbye) {
		s.news.raise()
	}
	switch {
	case h.Form == hailCall:
		if h.Has.Term >= roster.Version.Term && s.callsToMiss.Swap(missesAllowed) <= 0 {
			s.news.raise()
		}
		if h.Has.Term > roster.Version.Term {
			s.followCaller(h)
		}
		s.hail(h.From.ID, hailAnswer)
	case h.Form == hailQuestion && leads:
		s.hail(h.From.ID, hailCall)
	case h.Form == hailQuestion:
		s.hail(h.From.ID, hailAnswer)
	}
	if h.Form != hailGoodbye {
		s.compareRosters(h.From.ID, h.Has)
	}
}
