package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"meshd/api"
)

var errOverlap = errors.New("live holders overlap")

// resourceSlots is the size of every semaphore.
const resourceSlots = 2

// resource is what a lock protects. It knows nothing of the mesh, only who comes.
type resource struct {
	mu        sync.Mutex
	present   []visitor
	highest   map[api.Mode]api.Fence
	violation error // the first of each kind
}

type visitor struct {
	fence api.Fence
	mode  api.Mode // empty means exclusive
	// live reports whether it is still at work under the lock. Once false, it stays so.
	live func() bool
}

func mayShare(a, b api.Mode) bool { return a == b && a != api.ModeExclusive }

// enter turns away a visitor that has already stopped, as a slow one may have.
func (r *resource) enter(v visitor) (entered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !v.live() {
		return false
	}
	v.mode = cmp.Or(v.mode, api.ModeExclusive)
	r.present = slices.DeleteFunc(r.present, func(other visitor) bool { return !other.live() })
	for _, other := range r.present {
		if !mayShare(v.mode, other.mode) || v.mode == api.ModeSemaphore && len(r.present) >= resourceSlots {
			r.note(errOverlap, v, other.fence)
		}
	}
	for mode, fence := range r.highest {
		if !mayShare(v.mode, mode) && v.fence <= fence {
			r.note(errFenceOrder, v, fence)
		}
	}
	if r.highest == nil {
		r.highest = map[api.Mode]api.Fence{}
	}
	r.present, r.highest[v.mode] = append(r.present, v), max(r.highest[v.mode], v.fence)
	return true
}

func (r *resource) note(kind error, v visitor, earlier api.Fence) {
	if !errors.Is(r.violation, kind) {
		r.violation = errors.Join(r.violation, fmt.Errorf("%w: %s fence %d came after fence %d", kind, v.mode, v.fence, earlier))
	}
}
