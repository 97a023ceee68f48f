package state

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"time"

	"meshd/api"
	"meshd/dmutex"
)

type newLease struct {
	Owner  string        `msgpack:"o"`
	TTL    time.Duration `msgpack:"t"`
	Parent api.LeaseID   `msgpack:"p,omitempty"`
}

type acquire struct {
	Want dmutex.Want   `msgpack:"w"`
	Wait time.Duration `msgpack:"t,omitempty"`
}

type release struct {
	Lease api.LeaseID `msgpack:"l"`
	Fence api.Fence   `msgpack:"f"`
}

func (m *Machine) newLease(id RequestID, c *newLease) outcome {
	if err := m.checkRoom(); err != nil {
		return failure(err)
	}
	lease, err := m.locks.NewLease(c.Owner, c.TTL, c.Parent, binary.BigEndian.Uint32(id[:]))
	return outcome{Lease: lease, Err: asProblem(err)}
}

// wantFingerprint leaves out the wait, which shrinks from one attempt to the next.
func wantFingerprint(want dmutex.Want) fingerprint {
	if want.Digest != 0 {
		return fingerprint(want.Digest)
	}
	parts := [][]byte{[]byte(want.Lease)}
	for _, name := range want.Names {
		parts = append(parts, []byte(name))
	}
	return fingerprintOf(parts...)
}

// acquire makes a request or re-attaches to it. The table knows a request while
// it waits or is held; the memory takes over when it leaves the table.
func (m *Machine) acquire(id RequestID, c *acquire) []byte {
	content := wantFingerprint(c.Want)
	if request := m.locks.Find(id); request != nil {
		if wantFingerprint(request.Want) != content {
			return keyReused
		}
		if !request.Held() {
			m.locks.KeepWaiting(request, c.Wait)
			m.absorbLockChanges()
		}
		return m.verdict(id)
	}
	if earlier, known := m.memory.recall(id, content); known {
		return earlier
	}
	var request *dmutex.Request
	err := cmp.Or(c.Want.Check(), m.checkRoom())
	if err == nil {
		request, err = m.locks.Acquire(id, c.Want, c.Wait)
	}
	if err != nil { // remembered, or a delayed twin could be granted behind its caller's back
		m.memory.remember(id, content, m.now.Elapsed, failure(err).encode())
	} else if request.ID != id { // an earlier claim serves
		m.memory.remember(id, content, m.now.Elapsed, outcome{Fence: request.Fence}.encode())
	}
	return m.verdict(id)
}

// verdict is where an acquire stands now.
func (m *Machine) verdict(id RequestID) []byte {
	if request := m.locks.Find(id); request != nil && request.Held() {
		return encodeGrant(request.Fence, false)
	} else if request != nil {
		return outcome{Queued: true}.encode()
	}
	if earlier, known := m.memory.recall(id, anyRequest); known {
		return earlier
	}
	return failure(api.Errorf(api.CodeLost, "the request ended too long ago to be remembered; ask again")).encode()
}

// cancel also works on an acquire that has yet to arrive.
func (m *Machine) cancel(id RequestID) outcome {
	if request := m.locks.Find(id); request != nil {
		// A granted claim stays: it may have taken over names that its agent relies on.
		if !request.Held() || request.Want.Claim == nil {
			m.locks.Cancel(request)
		}
	} else if _, known := m.memory.recall(id, anyRequest); !known {
		m.memory.remember(id, anyRequest, m.now.Elapsed, failure(dmutex.ErrCancelled).encode())
	}
	return outcome{}
}

type unclaim struct {
	Lease api.LeaseID `msgpack:"l"`
	Names []string    `msgpack:"n,omitempty"`
	Force bool        `msgpack:"f,omitempty"`
	By    string      `msgpack:"b,omitempty"`
}

func (m *Machine) unclaim(c *unclaim) outcome {
	var freed []api.Lock
	var err error
	if c.Force && len(c.Names) > 0 {
		freed = m.locks.Break(c.Names, c.By)
		m.absorbChangesBy(c.By)
	} else if freed, err = m.locks.Unclaim(c.Lease, c.Names); err != nil {
		return failure(err)
	}
	encoded, err := json.Marshal(freed)
	return outcome{Freed: encoded, Err: asProblem(err)}
}

func (m *Machine) absorbLockChanges() { m.absorbChangesBy("") }

// absorbChangesBy follows what has happened in the lock table, and what the tasks
// then do to it.
func (m *Machine) absorbChangesBy(breaker string) {
	for changes := m.locks.TakeChanges(); len(changes) > 0; changes = m.locks.TakeChanges() {
		for _, change := range changes {
			switch lease := change.Lease; {
			case lease == nil:
				m.announceLock(change, breaker)
				m.noteVerdict(change)
			case !lease.Managed: // its task's events tell of the others
				announceIn(m, lease.Trace, leaseTopics[change.Cause], leaseEvent{lease.ID, lease.Owner})
			}
			m.tasks.Absorb(change)
		}
	}
}

// noteVerdict remembers a request that has left the table, and wakes those who wait for it.
func (m *Machine) noteVerdict(change dmutex.Change) {
	request := change.Request
	if change.Cause == dmutex.Queued || change.Cause == dmutex.Deadlocked || request.Managed {
		return
	}
	if change.Cause != dmutex.Granted && m.locks.Find(request.ID) == nil {
		// A claim that another has taken over is not over for its caller.
		final := encodeGrant(request.Fence, change.Cause != dmutex.Superseded)
		if !request.Held() {
			final = outcome{Err: change.Err}.encode()
		}
		m.memory.remember(request.ID, wantFingerprint(request.Want), m.now.Elapsed, final)
	}
	m.requestWatch.wake(request.ID)
}
