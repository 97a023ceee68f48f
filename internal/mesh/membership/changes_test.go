package membership

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"meshd/internal/base/codec"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// altered is a leader's next roster. It has few values to choose from, so that entries often change back.
func altered(last *Roster, term uint64, random *rand.Rand) *Roster {
	next := &Roster{Version: version{term, last.Version.Serial + 1}, Gossipers: []transport.NodeID{"0"}}
	chosen := random.IntN(len(last.Members) + 1)
	for at, e := range last.entries() {
		if at == chosen {
			e.member.NoVote, e.peer = random.IntN(2) == 0, transport.Peer{}
			if random.IntN(3) > 0 {
				e.peer = transport.Peer{ID: e.member.ID, Addr: fmt.Sprint("host:", random.IntN(2))}
			}
		}
		next.add(e)
	}
	if id := transport.NodeID(fmt.Sprint(chosen)); chosen == len(last.Members) {
		next.add(entry{state.Member{ID: id}, transport.Peer{ID: id, Addr: "host:0"}})
	}
	next.noteChanges(last)
	return next
}

func TestOnlyNewsIsPublishedAndOnlyWhatLastsIsSaved(t *testing.T) {
	last := altered(new(Roster), 1, rand.New(rand.NewPCG(1, 2)))
	for name, c := range map[string]struct {
		edit             func(*Roster)
		published, saved bool
	}{
		"nothing":    {func(*Roster) {}, false, false},
		"a death":    {func(r *Roster) { r.Down = r.present() }, true, false},
		"a term":     {func(r *Roster) { r.Version.Term++ }, true, true},
		"a voter":    {func(r *Roster) { r.Voters = r.present() }, true, true},
		"a label":    {func(r *Roster) { r.Members[0].Labels = []string{"gpu"} }, true, true},
		"an address": {func(r *Roster) { r.Addrs[0].Addr = "elsewhere:0" }, true, true},
	} {
		next := *last
		next.Version.Serial, next.Members, next.Addrs = last.Version.Serial+1, slices.Clone(last.Members), slices.Clone(last.Addrs)
		c.edit(&next)
		if published, saved := next.noteChanges(last), !reflect.DeepEqual(next.lasting(), last.lasting()); published != c.published || saved != c.saved {
			t.Errorf("%s: published %v, saved %v", name, published, saved)
		}
	}
}

func TestChangesPassedFromNodeToNodeGiveTheLeadersRoster(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	published := map[version]*Roster{}
	nodes := slices.Repeat([]*Roster{{}}, 5) // the first leads
	taken, term := 0, uint64(1)
	for range 3000 {
		from, to := random.IntN(len(nodes)), random.IntN(len(nodes))
		if to == 0 {
			if random.IntN(10) == 0 { // a node that may be behind takes over
				nodes[0], nodes[from] = nodes[from], nodes[0]
				term++
			}
			nodes[0] = altered(nodes[0], term, random)
			published[nodes[0].Version] = nodes[0]
			continue
		}
		if !nodes[from].Version.after(nodes[to].Version) {
			continue
		}
		thought := nodes[to].Version
		thought.Serial = uint64(max(0, int(thought.Serial)+random.IntN(5)-2))
		var sent *Roster
		must(t, codec.Unmarshal(codec.MustMarshal(nodes[from].since(thought)), &sent))
		whole := nodes[to].with(sent)
		if whole == nil {
			if thought == nodes[to].Version {
				t.Fatalf("at %v, refused the changes since %v", nodes[to].Version, thought)
			}
			continue
		}
		if want := published[whole.Version]; !reflect.DeepEqual(whole.Members, want.Members) || !slices.Equal(whole.Addrs, want.Addrs) {
			t.Fatalf("got %+v, want %+v", whole, want)
		}
		if nodes[to] = whole; len(sent.Members) < len(whole.Members) && thought.Term != whole.Version.Term {
			taken++
		}
	}
	if taken < 20 {
		t.Errorf("only %d rosters went as changes across an election", taken)
	}
}
