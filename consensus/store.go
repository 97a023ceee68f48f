package consensus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"meshd/internal/datadir"
)

// store is the log, the votes and the snapshots on disk. Every write is fsynced.
type store struct {
	*raftboltdb.BoltStore

	snapshots raft.SnapshotStore
}

func boltOptions(path string, readOnly bool) raftboltdb.Options {
	return raftboltdb.Options{
		Path: path, MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	}
}

func openStore(dir string, logger hclog.Logger) (*store, error) {
	path := filepath.Join(dir, datadir.LogFile)
	if err := inspectLog(path); err != nil {
		return nil, datadir.Damaged(path, err)
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, snapshotsKept, logger)
	if err != nil {
		return nil, err
	}
	bolt, err := raftboltdb.New(boltOptions(path, false))
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &store{BoltStore: bolt, snapshots: snapshots}, nil
}

// inspectLog reads the whole log without writing. bbolt panics on a damaged page,
// and when opened for writing does so in a goroutine where nobody can recover.
func inspectLog(path string) (err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a page cannot be read: %v", fault)
		}
	}()
	bolt, err := raftboltdb.New(boltOptions(path, true))
	if err != nil {
		return err
	}
	defer func() { _ = bolt.Close() }()
	if _, err := bolt.GetUint64([]byte("CurrentTerm")); err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	first, firstErr := bolt.FirstIndex()
	last, lastErr := bolt.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil || last == 0 {
		return err
	}
	for index := first; index <= last; index++ {
		var log raft.Log
		err := bolt.GetLog(index, &log)
		if err == nil && log.Type == raft.LogCommand {
			err = checkEntry(log.Data)
		}
		// Installing a snapshot leaves a gap behind it.
		if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
}
