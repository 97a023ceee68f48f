// Package raftpatch holds every way in which meshd bends hashicorp/raft. The library is
// not forked: the package wraps its transport and its store, and uses a few things that
// it does but does not promise.
//
// # Upgrading Raft
//
// Run this package's tests against the new version. They drive the real library, and each
// file's tests stand beside it. A test that fails with "no longer" has found that the
// library has changed a habit that we work around, and the patch may be needless. Any other
// failure means that the patch does not work with that version. What must hold is this:
//
//	file          we                                         because Raft, or as long as it
//
//	heartbeat.go  decline the heartbeat fast path            changes term and state there, off the main
//	                                                         loop, so logs can diverge (raft#695)
//	              answer a heartbeat during a slow write     takes the answer for contact and no more
//	applied.go    work out what the FSM has applied          counts an entry once it is queued, and tells
//	                                                         its snapshot's index only in Stats
//	replicate.go  retry a replica that is away               would ignore it for up to 10 s on its return
//	              trim a call to a size in bytes             counts only entries, and goes on from what
//	                                                         the request is left holding
//	              rest a replica that no commit needed       sends all that is new in the next call
//	              hold back answers until our own write      commits only on answers to AppendEntries,
//	              is on disk                                 and opens no pipeline if we allow one call
//	store.go      write a leader's entry in the background   would write it before sending it
//	              end the main goroutine if a term or vote   would panic; its Shutdown still returns, and
//	              cannot be written                          NewRaft writes only the term that it read
//	              write a vote's candidate before its term   sets the term and then the candidate, so a
//	                                                         crash can forge a vote (raft#661)
//	              delete the log's start in steps            deletes either the start or the whole end
//	election.go   ask for votes without an ID, and hear      refuses a candidate that the voter does not
//	              pre-votes under a known voter's            know as one, and tells candidates by address
//	              forge a TimeoutNow when the leader dies    obeys one from anybody, and has no timeout
//	                                                         shorter than the leader's lease
//	              lower a sole voter's timeout at its start  then checks for a leader at once
//	stream.go     time out a request that stops half way     reads a snapshot on its main loop
//	              time out a peer that stops reading         allows a large snapshot minutes
//	              close the streams before Shutdown          waits for the calls that are under way
//	raft.go       leave the first restore to the caller      would fall back to an older snapshot without
//	                                                         a word, and panic on a gap in the log
//	              shorten TrailingLogs for one snapshot      bounds the log in entries, not in bytes
//	              wait for futures under a context           abandons some at Shutdown
//	stored.go     read and write the key "CurrentTerm"       keeps its term there
//	              sync a snapshot's own folder               makes both files at once, and never syncs it
//	              tell finished snapshots from the rest      names them so, and lists none that is damaged
//
// Package consensus also avoids two calls, and avoided_test.go shows that it still must.
// VerifyLeader counts non-voters, so a read joins an entry instead. A leadership transfer
// that is cut short can leave Raft refusing every write (raft#696), so a node transfers
// only just before it stops.
package raftpatch
