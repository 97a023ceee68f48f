package membership

import (
	"cmp"
	"slices"

	"meshd/api"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/auth"
	"meshd/internal/node/datadir"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// version orders rosters. Each term has one leader, which counts its own.
type version struct {
	Term   uint64 `msgpack:"t" json:"term"`
	Serial uint64 `msgpack:"s" json:"serial"`
}

func (v version) after(other version) bool {
	return cmp.Or(cmp.Compare(v.Term, other.Term), cmp.Compare(v.Serial, other.Serial)) > 0
}

// Roster is the leader's account of who belongs to the mesh and in what role. It
// reaches every node, spares too, and is kept on disk, so that any node can find
// the others and list them without a quorum. A Roster is never changed.
type Roster struct {
	Version  version            `msgpack:"v" json:"version"`
	Leader   transport.NodeID   `msgpack:"l" json:"-"` // empty once it has stepped down
	Members  []state.Member     `msgpack:"m" json:"members"`
	Voters   []transport.NodeID `msgpack:"vo" json:"voters"`
	Standbys []transport.NodeID `msgpack:"sb" json:"standbys"`
	Addrs    []transport.Peer   `msgpack:"a" json:"addrs"`
	// MeshVersion is zero in a roster of the oldest release.
	MeshVersion meshversion.Version `msgpack:"mv,omitempty" json:"mesh_version,omitempty"`
	// Secrets tells each node when to take up the secret that it has been handed.
	Secrets auth.History `msgpack:"se,omitempty" json:"secrets,omitempty"`
	// Gossipers is empty unless the mesh is large. Then only they gossip, and Down, which is
	// sorted, has the members that do not answer the leader's roll call.
	Gossipers []transport.NodeID `msgpack:"g,omitempty" json:"gossipers,omitempty"`
	Down      []transport.NodeID `msgpack:"d,omitempty" json:"-"`
	// Since is zero unless this is only the changes after that serial.
	Since uint64 `msgpack:"si,omitempty" json:"-"`
	// Forebears are the rosters that the last few leaders began from.
	Forebears []version `msgpack:"f,omitempty" json:"-"`

	changed  []uint64 // see changedAt
	wasSaved bool
}

// rollCallVersion brought the roll call, and rosters as changes.
const rollCallVersion meshversion.Version = 4

func (r *Roster) isLarge() bool { return len(r.Gossipers) > 0 }

func (r *Roster) gossips(id transport.NodeID) bool {
	return !r.isLarge() || slices.Contains(r.Gossipers, id)
}

func (r *Roster) isDown(id transport.NodeID) bool {
	_, down := slices.BinarySearch(r.Down, id)
	return down
}

// save gives the file the mesh version as its format, once that has risen. A build that
// cannot run the mesh then refuses the folder, even a spare's, which has no log.
func (r *Roster) save(dir *datadir.Dir) error {
	format := datadir.Format
	if r.MeshVersion > meshversion.Oldest {
		format = int(r.MeshVersion)
	}
	return datadir.WriteAs(dir, datadir.RosterFile, format, r)
}

// lasting leaves out what is not saved, and the serial, which rises with that too.
func (r Roster) lasting() *Roster {
	r.Version.Serial, r.Leader, r.Down, r.Forebears, r.changed = 0, "", nil, nil, nil
	return &r
}

func loadRoster(dir *datadir.Dir) (*Roster, error) {
	roster, err := datadir.ReadUpTo[Roster](dir, datadir.RosterFile, int(meshversion.Newest))
	roster.wasSaved = true
	return &roster, err
}

func (r *Roster) roleOf(id, leader transport.NodeID) api.Role {
	switch {
	case id == leader:
		return api.RoleLeader
	case slices.Contains(r.Voters, id):
		return api.RoleVoter
	case slices.Contains(r.Standbys, id):
		return api.RoleStandby
	}
	return api.RoleSpare
}

func (r *Roster) find(id transport.NodeID) (state.Member, bool) {
	return state.FindMember(r.Members, string(id))
}

// present lists the members that have not completed a departure.
func (r *Roster) present() []transport.NodeID {
	ids := make([]transport.NodeID, 0, len(r.Members))
	for _, member := range r.Members {
		if member.Standing != state.Gone {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// size makes no list, since every node asks for it at each roll call and each piece of news.
func (r *Roster) size() (present int) {
	for at := range r.Members {
		if r.Members[at].Standing != state.Gone {
			present++
		}
	}
	return present
}

// withAddrs returns the roster with the newest addresses that this node knows.
func (r Roster) withAddrs(t *transport.Transport) *Roster {
	r.Addrs = make([]transport.Peer, 0, len(r.Members))
	for _, member := range r.Members {
		if peer, known := t.Lookup(member.ID); known && (member.Standing != state.Gone || member.LeftMilli != 0) {
			r.Addrs = append(r.Addrs, peer)
		}
	}
	return &r
}
