package dmutex

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"meshd/api"
)

// outsideWaits is an Outside that tests fill by hand.
type outsideWaits map[api.LeaseID][]Awaited

func (o outsideWaits) Waiters() iter.Seq[api.LeaseID] {
	return slices.Values(slices.Sorted(maps.Keys(o)))
}
func (o outsideWaits) AwaitedBy(lease api.LeaseID) []Awaited { return o[lease] }

// holder starts a lease of a minute that has, or queues for, some names.
func holder(t *testing.T, table *Table, owner string, names ...string) api.LeaseID {
	t.Helper()
	lease, err := table.NewLease(owner, time.Minute, "", 0)
	if err == nil && len(names) > 0 {
		err = ask(table, Want{Lease: lease, Names: names})
	}
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

func ask(table *Table, want Want) error {
	_, err := table.Acquire(RequestID{byte(table.counters.Serial)}, want, time.Hour)
	return err
}

func owners(table *Table) string {
	var all []string
	for _, lock := range table.Locks() {
		all = append(all, lock.Owner)
	}
	return strings.Join(all, " ")
}

func TestManagedLeaseLastsAsItsParentWouldOrForEver(t *testing.T) {
	table := New(Counters{})
	parent := holder(t, table, "worker")
	table.Advance(Now{Elapsed: time.Second})
	child, own := table.Manage("child", parent, "", 0), table.Manage("own", "", "", 0)
	if _, err := table.Renew(own); !errors.Is(err, api.CodeInvalid) {
		t.Errorf("renewing a lease that never expires: %v", err)
	}
	for _, step := range []struct {
		at    time.Duration
		depth int
	}{{time.Minute - 1, 2}, {time.Minute, 0}} {
		table.Advance(Now{Elapsed: step.at})
		if got := len(table.Lineage(child)); got != step.depth || len(table.Lineage(own)) != 1 {
			t.Errorf("at %v the child has a lineage of %d, want %d, or the other has ended", step.at, got, step.depth)
		}
	}
}

func TestRevokedLeaseKeepsItsGrantUntilItEnds(t *testing.T) {
	table, names := New(Counters{}), []string{"x"}
	lease := table.Manage("task", holder(t, table, "worker"), "", 0)
	fence := table.Demand(lease, names, "", 0).Fence
	table.Revoke(lease, "it timed out")
	if _, err := table.Renew(lease); !errors.Is(err, api.CodeLost) || table.Free(names) || !strings.Contains(table.InTheWay(names), "held by task") {
		t.Fatalf("renewal: %v; in the way: %q", err, table.InTheWay(names))
	}
	if err := table.EndLease(lease); err != nil || !table.Free(names) || table.NextFence() <= fence {
		t.Fatalf("after its end (%v), in the way: %q", err, table.InTheWay(names))
	}
}

func TestDemandWaitsItsTurnAndPassesOnWithoutBeingFree(t *testing.T) {
	table := New(Counters{})
	first := holder(t, table, "first", "x")
	hold := table.Manage("hold", "", "", 0)
	if table.Demand(hold, []string{"x"}, "", time.Minute).Held() {
		t.Fatal("granted while another holds it")
	}
	holder(t, table, "last", "x")
	_ = table.EndLease(first)
	held := table.Demanded(hold)
	heir := table.Manage("heir", "", "", 0)
	run := table.Manage("run", "", heir, 0)
	if passed := table.Pass(held, run); passed.Fence <= held.Fence || table.Grant(held.Fence) != nil {
		t.Fatalf("fence %d passed on as %d", held.Fence, passed.Fence)
	}
	for _, step := range []struct {
		end  api.LeaseID
		want string
	}{{hold, "run"}, {run, "heir"}, {heir, "last"}} {
		if err := table.EndLease(step.end); err != nil || owners(table) != step.want {
			t.Fatalf("held by %q (%v), want %q", owners(table), err, step.want)
		}
	}
}

func TestRevokedHeirInheritsNothing(t *testing.T) {
	table := New(Counters{})
	heir := table.Manage("heir", "", "", 0)
	run := table.Manage("run", "", heir, 0)
	table.Demand(run, []string{"x"}, "", 0)
	table.Revoke(heir, "it was cancelled")
	if _ = table.EndLease(run); owners(table) != "" {
		t.Fatalf("held by %q", owners(table))
	}
}

func TestOutsideWaitsCountTowardsADeadlock(t *testing.T) {
	table, waits := New(Counters{}), outsideWaits{}
	table.SetOutside(waits)
	a, b := holder(t, table, "a", "x"), holder(t, table, "b", "y")
	nested, _ := table.NewLease("nested", time.Minute, a, 0)
	if err := ask(table, Want{Lease: a, Names: []string{"claimed"}, Claim: new(Claim)}); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		waiter  api.LeaseID
		awaited Awaited
		refusal string
	}{
		{a, Awaited{What: "T", Names: []string{"y"}}, ""},
		{a, Awaited{What: "T", Lease: b}, ""},
		{a, Awaited{What: "T", Lease: a}, "a waits for T, which is with a"},
		{a, Awaited{What: "T", Names: []string{"claimed"}}, `T, which needs "claimed", held by a`},
		{nested, Awaited{What: "T", Names: []string{"x"}}, `nested waits for T, which needs "x", held by a`},
	} {
		clear(waits)
		waits[step.waiter] = []Awaited{step.awaited}
		if err := table.Deadlock(step.waiter); (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Message, step.refusal) {
			t.Errorf("waiting for %+v: %v, want %q", step.awaited, err, step.refusal)
		}
	}
	for _, awaited := range []Awaited{{Lease: b}, {Names: []string{"y"}}} {
		waits[nested] = []Awaited{awaited}
		if err := ask(table, Want{Lease: b, Names: []string{"x"}}); !errors.Is(err, api.CodeDeadlock) {
			t.Errorf("asking for the lock of one that waits for %+v: %v", awaited, err)
		}
	}
}

func TestDemandNeverQueuesIntoACycle(t *testing.T) {
	table := New(Counters{})
	table.SetOutside(outsideWaits{holder(t, table, "a", "x"): {{Names: []string{"y"}}}})
	if table.Demand(table.Manage("both", "", "", 0), []string{"x", "y"}, "", time.Hour) != nil || !table.Free([]string{"y"}) {
		t.Error("it was promised a name that the holder of the other waits for")
	}
	if table.Demand(table.Manage("one", "", "", 0), []string{"x"}, "", time.Hour) == nil {
		t.Error("it may not queue behind a holder that can finish")
	}
}
