package state

import (
	"encoding/binary"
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
	err := m.checkRoom()
	if err == nil {
		_, err = m.locks.Acquire(id, c.Want, c.Wait)
	}
	if err != nil { // remembered, or a delayed twin could be granted behind its caller's back
		m.memory.remember(id, content, m.now.Elapsed, failure(err).encode())
	}
	return m.verdict(id)
}

// verdict is where an acquire stands now.
func (m *Machine) verdict(id RequestID) []byte {
	if request := m.locks.Find(id); request != nil {
		return outcome{Fence: request.Fence, Queued: !request.Held()}.encode()
	}
	if earlier, known := m.memory.recall(id, anyRequest); known {
		return earlier
	}
	return failure(api.Errorf(api.CodeLost, "the request ended too long ago to be remembered; ask again")).encode()
}

// cancel also works on an acquire that has yet to arrive.
func (m *Machine) cancel(id RequestID) outcome {
	if request := m.locks.Find(id); request != nil {
		m.locks.Cancel(request)
	} else if _, known := m.memory.recall(id, anyRequest); !known {
		m.memory.remember(id, anyRequest, m.now.Elapsed, failure(dmutex.ErrCancelled).encode())
	}
	return outcome{}
}

func (m *Machine) absorbLockChanges() {
	for _, change := range m.locks.TakeChanges() {
		request := change.Request
		if change.Cause != dmutex.Granted {
			final := outcome{Err: change.Err}
			if request.Held() {
				final = outcome{Fence: request.Fence, Over: true}
			}
			m.memory.remember(request.ID, wantFingerprint(request.Want), m.now.Elapsed, final.encode())
		}
		if watch, watched := m.requestWatch[request.ID]; watched {
			close(watch)
			delete(m.requestWatch, request.ID)
		}
	}
}
