package failures

import (
	"testing"
	"time"

	"meshd/api"
	"meshd/testnet"
)

// ridesOutAnElection is a TTL that leaves room for a split vote on a busy machine.
const ridesOutAnElection = 15 * time.Second

func TestALeaderFrozenPastTheTTLExpiresNobodyWhomItsSuccessorRenewed(t *testing.T) {
	t.Parallel()
	mesh := testnet.Processes(t, 3)
	lease := newLease(t, mesh.Client(), "holder", ridesOutAnElection)
	held := hold(t, lease, "x")
	old := mesh.Leader()
	caller, term := bare(t, mesh, old), old.Status().Term
	rival := caller.newLease(noExpiry)
	waiter := queue(t.Context(), newLease(t, old.Client(), "waiter", noExpiry), "x", noExpiry)
	awaitWaiters(t, old.Client(), 1)

	old.Freeze()
	expiredForOld := time.Now().Add(ridesOutAnElection + time.Second)
	if successor := mesh.Leader().Status(); successor.Term <= term {
		t.Fatalf("no election after term %d: %+v", term, successor)
	}
	keepFaultUntil(expiredForOld.Add(-time.Second))
	refusal := make(chan error, 1)
	go func() { // it waits in the socket, to be the first thing that the old leader sees
		_, err := caller.acquire(rival, "x", 0)
		refusal <- err
	}()
	keepFaultUntil(expiredForOld)
	old.Thaw()

	wantCode(t, receive(t, "the old leader's answer", refusal), api.CodeBusy)
	mesh.Settle()
	wantHeld(t, old.Client(), "x", held.Fence())
	wantNoError(t, held.Context().Err())
	if len(waiter) > 0 {
		t.Fatalf("the wait ended while the lock was held: %+v", <-waiter)
	}
	awaitAgreement(t, old.Client(), len(mesh.Nodes))
	wantNoError(t, held.Release(t.Context()))
}

// Nothing reads or writes between the elections, since that would itself log the time.
func TestFrequentElectionsDoNotKeepAnAbandonedLeaseAlive(t *testing.T) {
	t.Parallel()
	const ttl, reign, elections = 10 * time.Second, time.Second, 16
	mesh := testnet.Processes(t, 3)
	leader := mesh.Leader()
	_, lasting := bare(t, mesh, leader).hold("lasting", noExpiry)
	bare(t, mesh, leader).hold("abandoned", ttl)
	firstTerm, lastKill := leader.Status().Term, time.Now()

	for range elections {
		keepFaultFor(reign)
		leader.Kill()
		if lasted := time.Since(lastKill); lasted >= ttl {
			t.Fatalf("one leader may have lasted %v, enough to expire the lease alone", lasted)
		}
		lastKill = time.Now()
		killed := leader
		leader = mesh.Leader()
		killed.Start()
	}

	wantHeld(t, leader.Client(), "abandoned", 0)
	wantHeld(t, leader.Client(), "lasting", lasting)
	if terms := leader.Status().Term - firstTerm; terms < elections {
		t.Errorf("only %d terms went by", terms)
	}
}
