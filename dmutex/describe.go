package dmutex

import (
	"cmp"
	"fmt"
	"time"

	"meshd/api"
)

// blockersShown bounds an error's size whatever the size of the request.
const blockersShown = 3

// Locks lists the locks that are held, oldest first.
func (t *Table) Locks() []api.Lock {
	locks := make([]api.Lock, 0, t.byFence.Len())
	for _, serial := range t.byFence.Values() {
		request := t.request(serial)
		locks = append(locks, api.Lock{
			Names: request.Want.Names, Owner: t.ownerOf(request), Reason: request.Want.Reason, Mode: api.ModeExclusive,
			Fence: request.Fence, Since: time.UnixMilli(request.SinceMilli).UTC(),
			Waiters: t.names.waitersOn(request), Lease: request.Want.Lease,
		})
	}
	return locks
}

func (t *Table) ownerOf(request *Request) string { return t.lease(request.Want.Lease).Owner }

// busy says who is in a request's way.
func (t *Table) busy(request *Request) *api.Error {
	if t.closed() {
		return api.Errorf(api.CodeBusy, "lock %q: this mesh has just been restored, and grants nothing for another %v while the old holders' leases run out",
			request.Want.Names[0], (t.counters.ClosedUntil - t.now.Elapsed).Round(100*time.Millisecond))
	}
	err := api.Errorf(api.CodeBusy, "lock %q was not free in time; try again", request.Want.Names[0])
	seen := map[uint64]bool{}
	for serial, name := range t.names.blockers(request) {
		if seen[serial] {
			continue
		}
		seen[serial] = true
		blocker := t.request(serial)
		err.Blockers = append(err.Blockers, api.Blocker{
			Name: name, Owner: t.ownerOf(blocker), Reason: blocker.Want.Reason, Fence: blocker.Fence,
			Since: time.UnixMilli(blocker.SinceMilli).UTC().Format(time.RFC3339),
		})
		if len(err.Blockers) == blockersShown {
			break
		}
	}
	if len(err.Blockers) > 0 {
		err.Message = ""
		for _, blocker := range err.Blockers {
			err.Message += describeBlocker(blocker) + "; "
		}
		err.Message += "wait longer, or see `meshd locks`"
	}
	return err
}

func describeBlocker(b api.Blocker) string {
	how := "is held by"
	if b.Fence == 0 {
		how = "is promised to an earlier waiter,"
	}
	text := fmt.Sprintf("lock %q %s %s since %s", b.Name, how, cmp.Or(b.Owner, "an unnamed owner"), b.Since)
	if b.Reason != "" {
		text += " (" + b.Reason + ")"
	}
	return text
}
