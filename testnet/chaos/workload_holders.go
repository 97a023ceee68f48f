package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"meshd/api"
	"meshd/client"
)

func init() {
	workloads["holders"] = func(s *stage) workload { return newHolders(s, 5, wishForNames) }
}

// holdersWorkload works on resources under the Go client's locks.
type holdersWorkload struct {
	history[lockOp]

	crowd     int
	wish      func(*rand.Rand) wish
	resources [resourceCount]resource
}

const resourceCount = 4

// wish is a lock to ask for, and the resources that it opens.
type wish struct {
	lock      client.LockOptions
	mode      api.Mode
	resources []int
}

func newHolders(s *stage, crowd int, wish func(*rand.Rand) wish) *holdersWorkload {
	return &holdersWorkload{history: history[lockOp]{stage: s}, crowd: crowd, wish: wish}
}

func wishForNames(random *rand.Rand) wish {
	w := wish{resources: random.Perm(resourceCount)[:pick(random, 1, 1, 2)]}
	for _, i := range w.resources {
		w.lock.Names = append(w.lock.Names, fmt.Sprintf("resource-%d", i))
	}
	return w
}

func (h *holdersWorkload) workers() int { return h.crowd }

func (h *holdersWorkload) round(ctx context.Context, w *worker) (progress bool) {
	var lease *client.Lease
	op := lockOp{Kind: callStart, Owner: w.name, TTL: pick(w.random, time.Second, 2*time.Second)}
	if w.proving {
		op.TTL = client.DefaultTTL
	}
	started := h.record(w, op, func(*lockOp) (err error) {
		lease, err = w.client.NewLease(ctx, client.LeaseOptions{Owner: w.name, TTL: op.TTL})
		return err
	})
	if started.Outcome != done {
		return false
	}
	for range cyclesPerLease {
		if progress = h.visit(ctx, w, lease); !progress || w.proving {
			break
		}
	}
	h.record(w, lockOp{Kind: callEnd, Owner: w.name}, func(*lockOp) error { return lease.Close(ctx) })
	return progress
}

func (h *holdersWorkload) visit(ctx context.Context, w *worker, lease *client.Lease) bool {
	wish := h.wish(w.random)
	wish.lock.Wait = 3 * time.Second
	var lock *client.Lock
	granted := h.record(w, lockOp{Kind: callAcquire, Owner: w.name, Name: fmt.Sprint(wish.lock.Names, wish.mode)}, func(op *lockOp) (err error) {
		if lock, err = lease.Acquire(ctx, wish.lock); err == nil {
			op.Fence = lock.Fence()
		}
		return err
	})
	if granted.Outcome != done {
		return false
	}
	// Past its deadline a holder counts as frozen, which only the fence guards against.
	live := func() bool { return lock.Context().Err() == nil && time.Now().Before(lease.Deadline()) }
	for _, i := range wish.resources {
		h.resources[i].enter(visitor{fence: lock.Fence(), mode: wish.mode, live: live})
	}
	hold := between(w.random, 0, 40*time.Millisecond)
	if w.random.IntN(50) == 0 { // long enough to need renewals, and to meet a fault
		hold = between(w.random, 300*time.Millisecond, 1500*time.Millisecond)
	}
	linger(lock.Context(), hold)
	granted.Op.Kind = callRelease
	return h.record(w, granted.Op, func(*lockOp) error { return lock.Release(ctx) }).Outcome == done
}

func (h *holdersWorkload) check() (err error) {
	for i := range h.resources {
		err = errors.Join(err, h.resources[i].violation)
	}
	for _, e := range h.events {
		if !e.Outcome.expected() {
			return errors.Join(err, fmt.Errorf("%v: %s", e.Op, e.Error))
		}
	}
	return err
}
