package dmutex

import (
	"iter"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/internal/glob"
	"meshd/internal/limits"
)

// Claim is the terms of a lock for an agent that renews nothing. It ends with its
// lease like any lock, and also as these say.
type Claim struct {
	// Idle, if set, ends it that long after its lease's last claim.
	Idle time.Duration `msgpack:"i,omitempty"`
	// Keeper, if set, is another lease that it ends with: the one that a node
	// renews while the agent's process lives.
	Keeper api.LeaseID `msgpack:"k,omitempty"`
}

const agentPrefix = "agent:"

// AgentLease names the lease of an agent's claims. It needs no renewal, and exists
// for as long as the agent has any.
func AgentLease(owner string) api.LeaseID { return api.LeaseID(agentPrefix + owner) }

func isAgent(id api.LeaseID) bool { return strings.HasPrefix(string(id), agentPrefix) }

func (t *Table) claim(id RequestID, want Want, wait time.Duration) (*Request, error) {
	defer t.settle()
	if isAgent(want.Lease) && t.lease(want.Lease) == nil {
		if t.leases.Len() >= limits.Leases {
			return nil, errTooManyLeases
		}
		t.addLease(&Lease{ID: want.Lease, Serial: t.nextSerial(), Owner: string(want.Lease[len(agentPrefix):])})
		t.idleAgents.Insert(want.Lease)
	}
	lease, err := t.liveLease(want.Lease)
	if err == nil && want.Claim.Keeper != "" {
		_, err = t.liveLease(want.Claim.Keeper)
	}
	if err != nil {
		return nil, err
	}
	active := *lease
	active.LastClaim = t.now.Elapsed
	t.leases.Set(lease.ID, &active)
	t.counters.LongestTTL = max(t.counters.LongestTTL, want.Claim.Idle)

	request := &Request{Want: want, ID: id}
	for _, name := range want.Names {
		for own := range t.holdersOf(name) {
			if own.Want.Lease == want.Lease && own.Want.Claim != nil && *own.Want.Claim == *want.Claim &&
				(want.Reason == "" || want.Reason == own.Want.Reason) && isSubset(want.Names, own.Want.Names) {
				return own, nil
			}
			if own.Want.mode() == exclusive && t.within(want.Lease, own.Want.Lease) && coversAny(own.Want.Names, name) {
				request.Covered = append(request.Covered, name)
				break
			}
		}
	}
	return t.enter(request, wait)
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !has(all, name) })
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func coversAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Covers(pattern, name) })
}

// holdersOf returns the grants that overlap any of the names, each once.
func (t *Table) holdersOf(names ...string) iter.Seq[*Request] {
	var serials serialSet
	for _, q := range t.queuesAround(names) {
		for holder := range t.ahead(q, front, exclusive) {
			serials.Insert(holder.Serial)
		}
	}
	return func(yield func(*Request) bool) {
		serials.Scan(func(serial uint64) bool { return yield(t.request(serial)) })
	}
}

// supersede takes a new claim's names out of its lease's older claims, so that
// claiming again does not pile up.
func (t *Table) supersede(newer *Request) {
	for older := range t.holdersOf(newer.Want.Names...) {
		if older.Serial != newer.Serial && older.Want.Lease == newer.Want.Lease && older.Want.Claim != nil {
			t.shrink(older, Superseded, func(name string) bool { return has(newer.Want.Names, name) })
		}
	}
}

// shrink frees some of a grant's names. It returns the grant with just those, or nil.
func (t *Table) shrink(held *Request, cause Cause, freed func(name string) bool) *Request {
	kept, gone := *held, *held
	kept.Want.Names = slices.DeleteFunc(slices.Clone(held.Want.Names), freed)
	gone.Want.Names = slices.DeleteFunc(slices.Clone(held.Want.Names), func(name string) bool { return !freed(name) })
	if len(gone.Want.Names) == 0 {
		return nil
	}
	t.remove(held)
	if len(kept.Want.Names) > 0 {
		t.add(&kept)
	}
	t.reconsider(gone.Want.Names)
	t.record(cause, &gone, nil)
	return &gone
}

// lookAtIdleClaim ends a claim whose time has come, unless its agent has claimed since.
func (t *Table) lookAtIdleClaim(held *Request) {
	if due := t.lease(held.Want.Lease).LastClaim + held.Want.Claim.Idle; due > t.now.Elapsed {
		t.postpone(held, due)
	} else {
		t.drop(held, Expired, nil)
	}
}

// Unclaim frees what names cover among a lease's claims, or all of them if there
// are no names. It refuses to leave the caller believing that a name is free when
// it is not.
func (t *Table) Unclaim(lease api.LeaseID, names []string) ([]api.Lock, error) {
	covered := func(name string) bool { return len(names) == 0 || coversAny(names, name) }
	var own []*Request
	if family := t.families[lease]; family != nil {
		for _, serial := range family.requests.Keys() {
			if request := t.request(serial); request.Held() && request.Want.Claim != nil && slices.ContainsFunc(request.Want.Names, covered) {
				own = append(own, request)
			}
		}
	}
	if len(own) == 0 {
		for holder := range t.holdersOf(names...) {
			return nil, t.notYours(lease, holder, names)
		}
	}
	freed := []api.Lock{}
	for _, request := range own {
		freed = append(freed, t.describe(t.shrink(request, Released, covered)))
	}
	t.settle()
	return freed, nil
}

func overlapsAny(names []string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return glob.Overlap(name, other) })
	}
}

func (t *Table) notYours(lease api.LeaseID, holder *Request, names []string) error {
	name := holder.Want.Names[slices.IndexFunc(holder.Want.Names, overlapsAny(names))]
	if holder.Want.Lease == lease {
		return api.Errorf(api.CodeInvalid, "that is part of %q, which is released only as a whole", name)
	}
	return api.Errorf(api.CodeDenied, "%s; only its holder releases it, or a person with --force", describeBlocker(t.blocker(obstacle{holder, name})))
}

// Break frees, at once, whatever is held that overlaps the names. A claim loses
// just those names. A lock goes whole, and its lease is revoked so that its holder
// finds out; until then only the fence protects against it.
func (t *Table) Break(names []string, by string) []api.Lock {
	broken := []api.Lock{}
	for holder := range t.holdersOf(names...) {
		freed := overlapsAny(names)
		if holder.Want.Claim == nil {
			freed = func(string) bool { return true }
		}
		broken = append(broken, t.describe(t.shrink(holder, Broken, freed)))
		if holder.Want.Claim == nil && !isAgent(holder.Want.Lease) {
			t.revoke(t.lease(holder.Want.Lease), "its lock was broken by "+by)
		}
	}
	t.settle()
	return broken
}
