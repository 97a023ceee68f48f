package raftpatch

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"meshd/internal/base/retry"
)

const (
	entriesPerCall = 64
	// replicaRest is the most that a write is delayed when the quickest replica fails.
	replicaRest = 10 * time.Millisecond
)

// AppendEntries keeps trying a replica that is away. Left to count failures,
// Raft would ignore it for up to ten seconds after its return.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	args.Entries = t.firstEntries(args.Entries)
	backoff := retry.Backoff{First: 10 * time.Millisecond, Longest: t.longestRetry}
	for {
		err := t.NetworkTransport.AppendEntries(id, target, args, reply)
		if err == nil && len(args.Entries) > 0 {
			return t.afterAppend(args.Entries)
		}
		if err == nil || backoff.Wait(t.ctx, nil) != nil || !t.stillReplicating(id, args.Term) {
			return err
		}
	}
}

// firstEntries bounds a call in bytes, where Raft only counts entries: it must be written
// within callTime. Raft goes on from whatever the request is left holding.
func (t *transport) firstEntries(entries []*raft.Log) []*raft.Log {
	if last := reaching(entries, 2*t.entryBytes); last >= 0 {
		return entries[:last+1]
	}
	return entries
}

// reaching returns the index at which entries add up to so many bytes, or -1.
func reaching(entries []*raft.Log, bytes int) int {
	return slices.IndexFunc(entries, func(entry *raft.Log) bool {
		bytes -= len(entry.Data)
		return bytes <= 0
	})
}

// afterAppend holds back a replica's answer until this node's own copy, which Raft counts
// already, is on disk. A replica that the commit did not need then rests, and so takes
// the next few entries in one write.
func (t *transport) afterAppend(entries []*raft.Log) error {
	if err := t.store.settled(); err != nil {
		return err
	}
	catchingUp := len(entries) >= entriesPerCall/2 || reaching(entries, t.entryBytes/4) >= 0
	if r := t.raft.Load(); r != nil && !catchingUp && r.CommitIndex() >= entries[len(entries)-1].Index {
		time.Sleep(replicaRest)
	}
	return nil
}

func (t *transport) stillReplicating(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		hasServer(r, func(s raft.Server) bool { return s.ID == id })
}

// needsFollowers reports whether this node leads, and cannot commit on its own word.
func (t *transport) needsFollowers() bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && hasOtherVoter(r, t.id)
}
