package chaos

import (
	"errors"
	"fmt"
	"sync"

	"meshd/api"
)

var errOverlap = errors.New("two live holders overlap")

// resource is what a lock protects. It knows nothing of the mesh, only who comes.
type resource struct {
	mu        sync.Mutex
	last      visitor
	violation error // the first of each kind
}

type visitor struct {
	fence api.Fence
	// live reports whether it is still at work under the lock. Once false, it stays so.
	live func() bool
}

// enter turns away a visitor that has already stopped, as a slow one may have.
func (r *resource) enter(v visitor) (entered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !v.live() {
		return false
	}
	if r.last.live != nil && r.last.live() {
		r.note(errOverlap, v)
	}
	if v.fence <= r.last.fence {
		r.note(errFenceOrder, v)
	}
	r.last = v
	return true
}

func (r *resource) note(kind error, v visitor) {
	if !errors.Is(r.violation, kind) {
		r.violation = errors.Join(r.violation, fmt.Errorf("%w: fence %d came after fence %d", kind, v.fence, r.last.fence))
	}
}
