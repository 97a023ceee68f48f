package dmutex

import (
	"iter"

	"meshd/api"
)

// Outside tells a table of the waits that it does not queue itself, such as those
// for tasks, so that they count towards a deadlock.
type Outside interface {
	// Waiters yields the leases that have such waits, in an order that replicas share.
	Waiters() iter.Seq[api.LeaseID]
	// AwaitedBy lists what must happen before all of a lease's waits can end.
	AwaitedBy(lease api.LeaseID) []Awaited
}

// Awaited is something that cannot end until Lease can or, if that is empty, until
// Names can be granted.
type Awaited struct {
	What  string // for people
	Lease api.LeaseID
	Names []string
}

// SetOutside names the source of such waits.
func (t *Table) SetOutside(outside Outside) { t.outside = outside }

// addOutsideWaiters counts them all as dependants, since nothing indexes what they
// wait for. Those who can finish are crossed off like any other.
func (t *Table) addOutsideWaiters(found *leaseSet) {
	if t.outside == nil {
		return
	}
	for waiter := range t.outside.Waiters() {
		var asked []*Request
		waits := func() []*Request {
			if asked == nil {
				asked = t.outsideWaits(waiter)
			}
			return asked
		}
		for _, lease := range t.Lineage(waiter) {
			if found.outside == nil {
				found.outside = map[api.LeaseID][]func() []*Request{}
			}
			found.outside[lease.ID] = append(found.outside[lease.ID], waits)
			found.add(lease.ID)
		}
	}
}

func (t *Table) outsideWaits(waiter api.LeaseID) []*Request {
	waits := []*Request{}
	for _, awaited := range t.outside.AwaitedBy(waiter) {
		wait := newcomer(waiter, awaited.Names)
		wait.awaited = &awaited
		waits = append(waits, wait)
	}
	return waits
}
