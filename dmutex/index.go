package dmutex

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// nameIndex finds the requests that conflict with one, without looking at any
// other. It alone knows what conflicts with what.
type nameIndex struct {
	queues map[string]*queue
}

// queue is everyone who holds or wants one name.
type queue struct {
	holder  uint64 // zero while the name is free
	waiters btree.Set[uint64]
}

func newNameIndex() nameIndex { return nameIndex{queues: map[string]*queue{}} }

func (x nameIndex) add(request *Request) {
	for _, name := range request.Want.Names {
		q := x.queues[name]
		if q == nil {
			q = new(queue)
			x.queues[name] = q
		}
		if request.Held() {
			q.holder = request.Serial
		} else {
			q.waiters.Insert(request.Serial)
		}
	}
}

func (x nameIndex) remove(request *Request) {
	for _, name := range request.Want.Names {
		q := x.queues[name]
		if request.Held() {
			q.holder = 0
		} else {
			q.waiters.Delete(request.Serial)
		}
		if q.holder == 0 && q.waiters.Len() == 0 {
			delete(x.queues, name)
		}
	}
}

// anyHeld reports whether a request conflicts with one that is held.
func (x nameIndex) anyHeld(request *Request) bool {
	return slices.ContainsFunc(request.Want.Names, func(name string) bool { return x.queues[name] != nil && x.queues[name].holder != 0 })
}

// blockers yields, for each name of a request that cannot be granted now, the
// request in its way and that name.
func (x nameIndex) blockers(request *Request) iter.Seq2[uint64, string] {
	return func(yield func(uint64, string) bool) {
		for _, name := range request.Want.Names {
			q := x.queues[name]
			if q == nil {
				continue
			}
			blocker := q.holder
			if first, queued := q.waiters.Min(); blocker == 0 && queued && first < request.Serial {
				blocker = first
			}
			if blocker != 0 && !yield(blocker, name) {
				return
			}
		}
	}
}

// next yields the waiters that a request which has just left may have been blocking.
func (x nameIndex) next(gone *Request) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, name := range gone.Want.Names {
			if q := x.queues[name]; q != nil {
				if first, queued := q.waiters.Min(); queued && !yield(first) {
					return
				}
			}
		}
	}
}

// waitersOn counts the waiting requests that conflict with a held one.
func (x nameIndex) waitersOn(held *Request) int {
	distinct := map[uint64]bool{}
	for _, name := range held.Want.Names {
		for _, serial := range x.queues[name].waiters.Keys() {
			distinct[serial] = true
		}
	}
	return len(distinct)
}
