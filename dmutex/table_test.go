package dmutex

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"meshd/api"
	"meshd/internal/limits"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still choose another
	os.Exit(m.Run())
}

func conflict(a, b *Request) bool {
	return slices.ContainsFunc(a.Want.Names, func(name string) bool { return slices.Contains(b.Want.Names, name) })
}

func rebuilt(t *rapid.T, table *Table) *Table {
	image := table.Image()
	var leases []*Lease
	var requests []*Request
	for _, lease := range image.Leases() {
		leases = append(leases, lease)
	}
	for _, request := range image.Requests() {
		requests = append(requests, request)
	}
	twin, err := FromImage(image.Counters, leases, requests)
	if err != nil {
		t.Fatal(err)
	}
	twin.now = table.now
	return twin
}

// checkByBruteForce holds the indexed table against the rules as they are stated.
func checkByBruteForce(t *rapid.T, table *Table) {
	requests := table.requests.Values()
	for _, a := range requests {
		excused := false
		for _, b := range requests {
			if a == b || !conflict(a, b) {
				continue
			}
			if a.Held() && (b.Held() || b.Serial < a.Serial) {
				t.Fatalf("%+v is held beside, or ahead of, %+v", a, b)
			}
			excused = excused || b.Held() || b.Serial < a.Serial
		}
		if !a.Held() && !excused {
			t.Fatalf("%+v waits for nothing", a)
		}
		if table.lease(a.Want.Lease).Deadline <= table.now.Elapsed {
			t.Fatalf("%+v has outlived its lease", a)
		}
	}
}

func drawStep(t *rapid.T, table *Table, number int) func(*Table) {
	lease := rapid.SampledFrom(append(table.leases.Keys(), "")).Draw(t, "lease")
	span := time.Duration(rapid.IntRange(0, 6).Draw(t, "seconds")) * time.Second
	request := rapid.SampledFrom(append(table.requests.Values(), nil)).Draw(t, "request")
	switch kind := rapid.IntRange(0, 11).Draw(t, "kind"); {
	case kind < 2 || lease == "":
		return func(on *Table) { _, _ = on.NewLease("owner", 5*time.Second+span, lease, 0) }
	case kind == 2:
		now := Now{Elapsed: table.now.Elapsed + span/2}
		return func(on *Table) { on.Advance(now) }
	case kind == 3:
		return func(on *Table) { _, _ = on.Renew(lease) }
	case kind == 4:
		return func(on *Table) { _ = on.EndLease(lease) }
	case kind < 7 && request != nil:
		return func(on *Table) { on.Cancel(on.Find(request.ID)) }
	}
	names, _ := CleanNames(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 3).Draw(t, "names"))
	return func(on *Table) { _, _ = on.Acquire(RequestID{byte(number)}, Want{Lease: lease, Names: names}, span) }
}

func TestRandomHistoriesKeepTheRulesAndSurviveAnImage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := New(Counters{})
		var lastFence api.Fence
		for number := range 80 {
			twin, step := rebuilt(t, table), drawStep(t, table, number)
			step(table)
			step(twin)
			changes := table.TakeChanges()
			if !reflect.DeepEqual(changes, twin.TakeChanges()) || table.Size() != twin.Size() {
				t.Fatal("a table rebuilt from an image behaves differently")
			}
			for _, change := range changes {
				if change.Cause == Granted {
					if change.Request.Fence <= lastFence {
						t.Fatalf("fence %d after %d", change.Request.Fence, lastFence)
					}
					lastFence = change.Request.Fence
				}
			}
			checkByBruteForce(t, table)
		}
		table.Advance(Now{Elapsed: time.Hour})
		if table.Size() != (Size{}) || len(table.byID)+len(table.families)+table.timers.Len() > 0 || !reflect.DeepEqual(table.names, newNameIndex()) {
			t.Fatalf("an empty table still holds %+v", table)
		}
	})
}

func TestImageIsUnmovedByLaterChanges(t *testing.T) {
	table := New(Counters{})
	id, _ := table.NewLease("a", time.Second, "", 0)
	image := table.Image()
	table.Advance(Now{Elapsed: time.Second / 2})
	_, _ = table.Renew(id)
	if got := maps.Collect(image.Leases())[id].Deadline; got != time.Second {
		t.Fatalf("the image's deadline moved to %v", got)
	}
}

func TestLimitsHoldAtTheirBoundAndRefuseJustPastIt(t *testing.T) {
	manyNames := func(count int) (names []string) {
		for i := range count {
			names = append(names, fmt.Sprint(i))
		}
		return names
	}
	table := New(Counters{})
	var parent api.LeaseID
	holder, _ := table.NewLease("holder", time.Hour, "", 0)
	_, _ = table.Acquire(RequestID{}, Want{Lease: holder, Names: []string{"x"}}, 0)
	for _, limit := range []struct {
		bound int
		// try reaches the given size from the one before it.
		try  func(size int) error
		from int
	}{
		{limits.NameBytes, func(n int) error { _, err := CleanNames([]string{strings.Repeat("x", n)}); return err }, limits.NameBytes},
		{limits.NamesPerLock, func(n int) error { _, err := CleanNames(manyNames(n)); return err }, limits.NamesPerLock},
		{limits.LeaseDepth, func(int) (err error) { parent, err = table.NewLease("", time.Hour, parent, 0); return err }, 1},
		{limits.Waiters, func(n int) error {
			lease, _ := table.NewLease("", time.Hour, "", 0)
			if lease == "" {
				lease = table.request(table.byID[RequestID{1}]).Want.Lease
			}
			_, err := table.Acquire(RequestID{byte(n), byte(n >> 8), byte(n >> 16)}, Want{Lease: lease, Names: []string{"x"}}, time.Hour)
			return err
		}, 1},
		{limits.Leases, func(int) error { _, err := table.NewLease("", time.Hour, "", 0); return err }, limits.Leases + 1},
	} {
		for size := limit.from; size <= limit.bound; size++ {
			if err := limit.try(size); err != nil {
				t.Fatalf("at %d of %d: %v", size, limit.bound, err)
			}
		}
		if err := limit.try(limit.bound + 1); err == nil || !strings.Contains(err.Error(), fmt.Sprint(limit.bound)) {
			t.Errorf("past %d: %v", limit.bound, err)
		}
	}
	if got := table.Size().Leases; got != limits.Leases {
		t.Errorf("%d leases, want %d", got, limits.Leases)
	}
}

func TestBadNames(t *testing.T) {
	for _, names := range [][]string{nil, {""}, {"//"}, {"a\x00b"}, {"\xff"}} {
		if _, err := CleanNames(names); !errors.Is(err, api.CodeInvalid) {
			t.Errorf("%q: %v", names, err)
		}
	}
}
