package consensus

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// fsm adapts a Machine to Raft, which calls it from one goroutine.
type fsm struct {
	machine Machine
	fail    func(error)
	broken  error // once set, nothing more is applied or saved

	logged int // bytes applied since bulky was last told
	bulky  chan<- struct{}
}

// applied is an entry's results. It is absent for an entry that was skipped.
type applied struct{ results [][]byte }

func (f *fsm) Apply(log *raft.Log) any {
	if f.broken != nil {
		return nil
	}
	if f.logged += len(log.Data); f.logged >= snapshotBytes {
		f.logged = 0
		select {
		case f.bulky <- struct{}{}:
		default:
		}
	}
	results, err := f.apply(log)
	if err != nil {
		f.broken = fmt.Errorf("cannot apply log entry %d: %w", log.Index, err)
		f.fail(f.broken)
	}
	return results
}

func (f *fsm) apply(log *raft.Log) (*applied, error) {
	entry, err := decodeEntry(log.Data)
	// An entry timed in one leadership and appended in a later one would carry a
	// clock that knows nothing of the renewals between them.
	if err != nil || entry.Term != log.Term {
		return nil, err
	}
	entry.Index = log.Index
	results, err := f.machine.Apply(entry)
	if err != nil {
		return nil, err
	}
	return &applied{results}, nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.broken != nil {
		return nil, f.broken
	}
	return snapshot(f.machine.Snapshot()), nil
}

func (f *fsm) Restore(source io.ReadCloser) error {
	return f.machine.Restore(bufio.NewReader(source))
}

type snapshot func(io.Writer) error

func (write snapshot) Persist(sink raft.SnapshotSink) error {
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
