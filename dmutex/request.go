package dmutex

import (
	"time"

	"meshd/api"
	"meshd/internal/limits"
)

// RequestID is the caller's name for a request, by which it finds it again.
type RequestID [16]byte

// Want is what a request asks for.
type Want struct {
	Lease  api.LeaseID `msgpack:"l"`
	Names  []string    `msgpack:"n"` // as CleanNames returns them
	Reason string      `msgpack:"r,omitempty"`
}

// Request is a lock that is held or waited for.
type Request struct {
	Want   Want      `msgpack:"w"`
	ID     RequestID `msgpack:"i"`
	Serial uint64    `msgpack:"s"`           // its place in the queue
	Fence  api.Fence `msgpack:"f,omitempty"` // zero while it waits
	// SinceMilli is when it was granted or, while it waits, when it was made.
	SinceMilli int64         `msgpack:"t"`
	GiveUpAt   time.Duration `msgpack:"g,omitempty"`
}

// Held reports whether the request has been granted.
func (r *Request) Held() bool { return r.Fence != 0 }

const (
	requestOverheadBytes = 256
	nameOverheadBytes    = 128
)

func (r *Request) bytes() int {
	total := requestOverheadBytes + len(r.Want.Reason)
	for _, name := range r.Want.Names {
		total += nameOverheadBytes + len(name)
	}
	return total
}

func (r *Request) timer() timer { return timer{at: r.GiveUpAt, serial: r.Serial} }

// Acquire grants a new request, or queues it for at most wait.
func (t *Table) Acquire(id RequestID, want Want, wait time.Duration) (*Request, error) {
	if _, err := t.liveLease(want.Lease); err != nil {
		return nil, err
	}
	if !isClean(want.Names) { // the table could not release such a request, nor be restored with it
		return nil, api.Errorf(api.CodeInvalid, "a lock's names must be sorted, distinct and in their plain spelling")
	}
	request := &Request{Want: want, ID: id, Serial: t.nextSerial(), SinceMilli: t.now.UnixMilli}
	switch {
	case !t.blocked(request):
		return t.grant(request), nil
	case wait <= 0:
		return nil, t.busy(request)
	case t.waiting >= limits.Waiters:
		return nil, api.Errorf(api.CodeBusy, "the mesh has reached its limit of %d waiting requests; try again later", limits.Waiters)
	}
	request.GiveUpAt = t.now.Elapsed + wait
	t.add(request)
	return request, nil
}

// Find returns a request that is held or waiting, or nil.
func (t *Table) Find(id RequestID) *Request { return t.request(t.byID[id]) }

// KeepWaiting lets a waiting request keep its place for wait more. With no time
// left, it gives up.
func (t *Table) KeepWaiting(request *Request, wait time.Duration) {
	if wait <= 0 {
		t.timeOut(request)
		t.grantUnblocked()
		return
	}
	extended := *request
	extended.GiveUpAt = t.now.Elapsed + wait
	t.timers.Delete(request.timer())
	t.timers.Set(extended.timer())
	t.requests.Set(request.Serial, &extended)
}

// Cancel takes a request back, whether it waits or has been granted.
func (t *Table) Cancel(request *Request) {
	t.drop(request, Cancelled, ErrCancelled)
	t.grantUnblocked()
}

// ErrCancelled answers a request that its caller has taken back.
var ErrCancelled = api.Errorf(api.CodeLost, "the request has been cancelled; ask again with a new Idempotency-Key")

// Release gives back one grant. Naming its fence makes a late release harmless.
func (t *Table) Release(lease api.LeaseID, fence api.Fence) error {
	request := t.Grant(fence)
	if request == nil || request.Want.Lease != lease {
		return api.Errorf(api.CodeLost, "lease %q holds no lock with fence %d: it has been released, or the lease has ended", lease, fence)
	}
	t.drop(request, Released, nil)
	t.grantUnblocked()
	return nil
}

// Grant returns the request that is held with a fence, or nil.
func (t *Table) Grant(fence api.Fence) *Request {
	serial, _ := t.byFence.Get(fence)
	return t.request(serial)
}

func (t *Table) request(serial uint64) *Request {
	request, _ := t.requests.Get(serial)
	return request
}

func (t *Table) blocked(request *Request) bool {
	for range t.names.blockers(request) {
		return true
	}
	return t.closed()
}

// grantUnblocked serves, in queue order, the waiters that nothing blocks any more.
func (t *Table) grantUnblocked() {
	for t.unblocked.Len() > 0 {
		serial, _ := t.unblocked.PopMin()
		if request := t.request(serial); request != nil && !request.Held() && !t.blocked(request) {
			t.remove(request)
			t.grant(request)
		}
	}
}

func (t *Table) grant(request *Request) *Request {
	t.counters.Fence++
	granted := *request
	granted.Fence, granted.SinceMilli, granted.GiveUpAt = t.counters.Fence, t.now.UnixMilli, 0
	t.add(&granted)
	t.changes = append(t.changes, Change{Cause: Granted, Request: &granted})
	return &granted
}

func (t *Table) timeOut(request *Request) { t.drop(request, TimedOut, t.busy(request)) }

// drop ends a request. The caller then calls grantUnblocked.
func (t *Table) drop(request *Request, cause Cause, err *api.Error) {
	t.remove(request)
	for serial := range t.names.next(request) {
		t.unblocked.Insert(serial)
	}
	t.changes = append(t.changes, Change{Cause: cause, Request: request, Err: err})
}

func (t *Table) add(request *Request) {
	t.requests.Set(request.Serial, request)
	t.byID[request.ID] = request.Serial
	t.families[request.Want.Lease].requests.Insert(request.Serial)
	t.names.add(request)
	t.bytes += request.bytes()
	if request.Held() {
		t.byFence.Set(request.Fence, request.Serial)
	} else {
		t.timers.Set(request.timer())
		t.waiting++
	}
}

func (t *Table) remove(request *Request) {
	t.requests.Delete(request.Serial)
	delete(t.byID, request.ID)
	t.families[request.Want.Lease].requests.Delete(request.Serial)
	t.names.remove(request)
	t.bytes -= request.bytes()
	if request.Held() {
		t.byFence.Delete(request.Fence)
	} else {
		t.timers.Delete(request.timer())
		t.waiting--
	}
}
