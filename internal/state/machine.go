// Package state is the mesh's one state machine, and the operations on it. Machine applies
// the log; it reads no clock, draws no random number and lets no map's order show. Store
// is how a node asks it for things.
//
// Each family of operations has a file, in which an operation's route, check, command and
// effect stand together. operations.go has the forms that they take.
package state

import (
	"slices"
	"sync"
	"time"

	"meshd/api"
	"meshd/clock"
	"meshd/consensus"
	"meshd/dmutex"
	"meshd/internal/base/codec"
	"meshd/internal/base/limits"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/datadir"
	"meshd/internal/node/transport"
	"meshd/internal/state/access"
	"meshd/internal/state/agents"
	"meshd/internal/state/board"
	"meshd/internal/state/journal"
	"meshd/internal/state/tasks"
)

// Machine implements consensus.Machine.
type Machine struct {
	mu sync.RWMutex
	replicated

	// The rest is this replica's own.
	watch            watchers
	homes, flowHomes homes
	audits           audits
	decoded          []logged // only Apply touches it, which is never called twice at once
	current          cause
	// torn is set while an entry is applied, so whoever else finds it set comes after a panic.
	torn bool
	// AfterCommand, if a test sets it, is called in the middle of an entry.
	AfterCommand func(body []byte)
}

// replicated is everything that is the same on every replica.
type replicated struct {
	version meshversion.Version
	index   uint64
	now     dmutex.Now
	lamport clock.Time // of the latest command

	members memberTable
	secret  secretTable
	locks   *dmutex.Table
	tasks   *tasks.Table
	board   *board.Board
	agents  *agents.Table
	tokens  access.Table
	// tokensChanged is the event of their last change.
	tokensChanged api.EventIndex
	journal       journal.Journal
	memory        *memory
	export        exportCursor
}

// cause is what is known of the command being applied. For the passing of time it has
// only the leader as its origin.
type cause struct {
	origin  transport.NodeID
	request RequestID
	trace   tasks.Trace
	by      string
	actor   access.Actor
}

// NewMachine returns the state of a mesh with an empty log.
func NewMachine() *Machine {
	m := &Machine{
		replicated: replicated{version: meshversion.Oldest, locks: dmutex.New(dmutex.Counters{}), board: board.New(), agents: agents.New(), memory: new(memory)},
		watch:      newWatchers(),
	}
	m.tasks = tasks.New(m.locks, taskHost{m})
	return m
}

// Apply carries out an entry's commands, or none if it cannot read them all.
func (m *Machine) Apply(entry consensus.Entry) ([][]byte, error) {
	commands := slices.Grow(m.decoded[:0], len(entry.Commands))[:len(entry.Commands)]
	m.decoded = commands
	defer clear(commands)
	for i, encoded := range entry.Commands {
		if err := codec.Unmarshal(encoded.Body, &commands[i]); err != nil {
			return nil, err
		}
		if commands[i].Version > meshversion.Newest {
			return nil, datadir.NewerFormat(int(commands[i].Version), int(meshversion.Newest))
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.torn = true
	m.index, m.now = entry.Index, dmutex.Now{Elapsed: entry.Elapsed, UnixMilli: entry.UnixMilli}
	m.lamport = max(m.lamport, entry.Stamp)
	m.enter(cause{origin: entry.Leader})
	m.advance()
	results := make([][]byte, len(commands))
	var last []int
	for i := range commands {
		if m.lamport = entry.Commands[i].Stamp; m.version >= 4 && commands[i].action.spec().Last {
			last = append(last, i)
		} else {
			results[i] = m.run(&commands[i], entry.Commands[i])
		}
	}
	for _, i := range last {
		results[i] = m.run(&commands[i], entry.Commands[i])
	}
	for i := range commands {
		results[i] = m.takeCarried(&commands[i], entry.Commands[i], results[i])
	}
	m.enter(cause{})
	m.audits.takeIfDue(&m.replicated)
	m.watch.spread(m.tasks.TakeNews())
	m.torn = false
	return results, nil
}

func (m *Machine) run(c *logged, from consensus.Command) []byte {
	m.enter(cause{origin: from.Origin, request: c.Request, trace: c.Trace, by: c.By})
	result := m.execute(c)
	if m.AfterCommand != nil {
		m.AfterCommand(from.Body)
	}
	m.absorbLockChanges()
	return result
}

var errTorn = api.Errorf(api.CodeUnavailable, "the node is stopping, since it could not apply a log entry; see its log")

// checkWhole refuses a state that a panic has left half changed.
func (m *Machine) checkWhole() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.torn {
		return errTorn
	}
	return nil
}

func (m *Machine) enter(c cause) {
	if m.version == meshversion.Oldest {
		c.trace.Unsampled, c.by = false, "" // the oldest build passes over these, and a request is not to be refused for them
	}
	m.current = c
	m.locks.SetTrace(c.trace.OfLocks())
}

// advance does all that has fallen due.
func (m *Machine) advance() {
	m.memory.forgetOld(m.now.Elapsed)
	wasClosed := m.locks.Closed()
	m.locks.Advance(m.now)
	if wasClosed && !m.locks.Closed() {
		m.watch.subjects.wake(scheduling)
	}
	m.tasks.SetTime(m.now)
	m.expireTokens()
	m.absorbLockChanges()
	m.tasks.Advance(m.absorbLockChanges)
	m.board.Advance(m.now.Elapsed, m.append)
	m.agents.Advance(m.now.Elapsed)
}

// Timer returns mesh time, and the next deadline of a lease, a wait, a task or a key.
func (m *Machine) Timer() (now, next time.Duration, pending bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.torn {
		return m.now.Elapsed, 0, false
	}
	for _, deadline := range []func() (time.Duration, bool){m.locks.NextDeadline, m.tasks.NextDeadline, m.board.NextDeadline} {
		if at, has := deadline(); has && (!pending || at < next) {
			next, pending = at, true
		}
	}
	return m.now.Elapsed, next, pending
}

// execute makes a command take effect once, however often it is in the log.
func (m *Machine) execute(c *logged) []byte {
	if c.Request == (RequestID{}) || c.action.spec().OwnMemory {
		return m.perform(c).encode()
	}
	if earlier, known := m.memory.recall(c.Request, c.Fingerprint); known {
		return earlier
	}
	result := m.perform(c)
	encoded := result.encode()
	if !result.Outdated {
		m.memory.remember(c.Request, c.Fingerprint, m.now.Elapsed, encoded)
	}
	return encoded
}

func (m *Machine) perform(c *logged) outcome {
	spec := c.action.spec()
	if c.Version > m.version && spec.Tag != raiseTag {
		return failure(api.Errorf(api.CodeInvalid, "this needs mesh version %d, and the mesh is at %d; see `meshd status`", c.Version, m.version))
	}
	if err := m.authorize(c); err != nil {
		return failure(err)
	}
	if spec.Grows {
		if err := m.checkRoom(); err != nil {
			return failure(err)
		}
	}
	return c.action.apply(m)
}

// checkRoom refuses growth past the limit. Whatever frees room is always allowed.
func (m *Machine) checkRoom() error {
	if m.bytes() > limits.StateBytes {
		return api.Errorf(api.CodeBusy, "the mesh's state has reached its limit of %d MiB; release or delete what is no longer needed", limits.StateBytes>>20)
	}
	return nil
}

// bytes leaves out the journal and the memory, which have bounds of their own.
func (r *replicated) bytes() int {
	_, onBoard := r.board.Size()
	return r.locks.Size().Bytes + r.tasks.Bytes() + onBoard + r.agents.Bytes()
}
