package dmutex

import (
	"iter"
	"slices"

	"meshd/api"
)

// obstacle is a request in another's way, and the name under which it is.
type obstacle struct {
	request *Request
	name    string
}

// obstacles yields what keeps a request from being granted: holders and earlier
// waiters, but only those that count. For a semaphore it yields those who have or
// are promised a slot, if that leaves none.
func (t *Table) obstacles(request *Request, counts func(*Request) bool) iter.Seq[obstacle] {
	return func(yield func(obstacle) bool) {
		own := request.Want.mode()
		for name, q := range t.queuesAround(request.Want.Names) {
			var slotTakers []obstacle
			for other := range t.ahead(q, request.placeOn(name), own) {
				switch found := (obstacle{other, q.name}); {
				case other.Serial == request.Serial || t.allied(request, other) || !counts(other):
				case own.excludes(other.Want.mode()):
					if !yield(found) {
						return
					}
				default:
					if slotTakers = append(slotTakers, found); !yieldOnceFull(slotTakers, q.slots, yield) {
						return
					}
				}
			}
		}
	}
}

func yieldOnceFull(takers []obstacle, slots int, yield func(obstacle) bool) (goOn bool) {
	if len(takers) > slots {
		return yield(takers[len(takers)-1])
	}
	return len(takers) < slots || !slices.ContainsFunc(takers, func(o obstacle) bool { return !yield(o) })
}

// ahead yields a queue's holders, then its waiters before a place, but no shared
// ones to a shared request.
func (t *Table) ahead(q *queue, of place, own mode) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		each := func(lines *[modeCount]line, end place) bool {
			for m := range modeCount {
				if m == shared && own == shared {
					continue
				}
				for p := range lines[m].between(front, end) {
					if !yield(t.request(p.serial)) {
						return false
					}
				}
			}
			return true
		}
		_ = each(&q.holders, back) && each(&q.waiters, of)
	}
}

// allied reports whether two requests are one agent's, and so never conflict: a
// claim, and anything of its own lease or of one that it is nested in. What a lease
// waits for outside is somebody else's work.
func (t *Table) allied(a, b *Request) bool {
	if a.awaited != nil {
		return false
	}
	return a.Want.Claim != nil && t.within(a.Want.Lease, b.Want.Lease) || b.Want.Claim != nil && t.within(b.Want.Lease, a.Want.Lease)
}

func (t *Table) within(inner, outer api.LeaseID) bool {
	return slices.ContainsFunc(t.Lineage(inner), func(l *Lease) bool { return l.ID == outer })
}

func everyone(*Request) bool { return true }

func (t *Table) blockedBy(request *Request, counts func(*Request) bool) bool {
	for range t.obstacles(request, counts) {
		return true
	}
	return false
}

func (t *Table) blocked(request *Request) bool { return t.Closed() || t.blockedBy(request, everyone) }

// reconsider marks the waiters that could be granted now that names are no longer
// held or wanted. They are at the front of their queues, however long those are.
func (t *Table) reconsider(names []string) {
	if t.waiting == 0 {
		return
	}
	for _, q := range t.queuesAround(names) {
		firstWriter := q.waiters[exclusive].first()
		t.reconsiderWaiter(firstWriter)
		for p := range q.waiters[shared].between(front, firstWriter) {
			t.reconsiderWaiter(p)
		}
		free := q.slots - q.holders[slot].len()
		for p := range q.waiters[slot].between(front, firstWriter) {
			t.reconsiderWaiter(p)
			if free--; free <= 0 {
				break
			}
		}
	}
}

// reconsiderWaiter includes its allies, which need not wait behind it.
func (t *Table) reconsiderWaiter(p place) {
	if p == back {
		return
	}
	t.unblocked.Insert(p.serial)
	line := t.Lineage(t.request(p.serial).Want.Lease)
	if root := t.families[line[len(line)-1].ID]; root.waitingClaims > 0 {
		for _, serial := range root.waits.Keys() {
			t.unblocked.Insert(serial)
		}
	}
}

// behind yields the waiters that a request may be in the way of. It skips the part
// of each line that seenFrom says has been read, and adds to that.
func (t *Table) behind(request *Request, seenFrom map[*line]place) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		own := request.Want.mode()
		for name, q := range t.queuesAround(request.Want.Names) {
			start := request.placeOn(name)
			start.serial++
			if request.Held() {
				start = front
			}
			for m := range modeCount {
				waiters := &q.waiters[m]
				end, seen := seenFrom[waiters]
				if !seen {
					end = back
				}
				if m == shared && own == shared || waiters.len() == 0 || !start.before(end) {
					continue
				}
				seenFrom[waiters] = start
				for p := range waiters.between(start, end) {
					if !yield(t.request(p.serial)) {
						return
					}
				}
			}
		}
	}
}
