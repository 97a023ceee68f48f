package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"meshd/api"
	"meshd/client"
)

func init() {
	workloads["watchers"] = func(s *stage) workload { return &watchersWorkload{history: history[feedOp]{stage: s}} }
}

var errGapOrRepeat = errors.New("a watcher missed a write, or saw one twice")

// Even workers use the journal's own events, and odd ones the board. All write,
// and all but the first of each also follow.
const (
	feeds       = 2
	feedWorkers = 3 * feeds
)

// feedOp is a write that was made or, if Seen, that a watcher was given.
type feedOp struct {
	Seen  bool
	Index api.EventIndex
	Data  string
}

type watchersWorkload struct {
	history[feedOp]

	writes  atomic.Int64
	reached [feedWorkers]api.EventIndex
}

func (*watchersWorkload) workers() int { return feedWorkers }

func (f *watchersWorkload) round(ctx context.Context, w *worker) bool {
	own := f.record(w, feedOp{Data: fmt.Sprint(f.writes.Add(1))}, func(op *feedOp) (err error) {
		if w.id%feeds == 0 {
			op.Index, err = w.client.Emit(ctx, "feed.item", []byte(op.Data))
			return err
		}
		version, err := w.client.Put(ctx, "feed/item", []byte(op.Data), client.WriteOptions{})
		op.Index = api.EventIndex(version)
		return err
	})
	if w.id < feeds || own.Outcome != done {
		linger(ctx, between(w.random, 0, 10*time.Millisecond))
		return own.Outcome == done
	}
	// Long enough for one stream to meet a fault, and short enough to resume often.
	ctx, cancel := context.WithTimeout(ctx, pick(w.random, 200*time.Millisecond, 4*time.Second))
	defer cancel()
	for seen, err := range follow(ctx, w, f.reached[w.id]+1) {
		if f.record(w, seen, func(*feedOp) error { return err }).Outcome != done {
			break
		}
		if f.reached[w.id] = seen.Index; w.proving && seen.Index >= own.Op.Index {
			return true
		}
	}
	return false
}

func follow(ctx context.Context, w *worker, from api.EventIndex) iter.Seq2[feedOp, error] {
	return func(yield func(feedOp, error) bool) {
		if w.id%feeds == 1 {
			w.client.Watch(ctx, "feed/", from)(func(change api.BoardChange, err error) bool {
				return yield(feedOp{true, change.Index, change.Value}, err)
			})
			return
		}
		w.client.Events(ctx, client.EventOptions{Topic: "feed.*", From: from, Follow: true})(func(event api.Event, err error) bool {
			data, badData := event.Bytes()
			return yield(feedOp{true, event.Index, string(data)}, cmp.Or(err, badData))
		})
	}
}

// check holds each watcher to every write that anyone was told of, up to where it got.
func (f *watchersWorkload) check() error {
	known := [feeds]map[string]api.EventIndex{{}, {}}
	var seen [feedWorkers][]api.EventIndex
	for _, e := range f.events {
		earlier := known[e.Worker%feeds][e.Op.Data]
		switch {
		case e.Outcome == unknown:
			continue
		case e.Outcome != done:
			return fmt.Errorf("%+v: %s", e.Op, e.Error)
		case earlier != 0 && earlier != e.Op.Index:
			return fmt.Errorf("%w: write %s is at both %d and %d", errGapOrRepeat, e.Op.Data, earlier, e.Op.Index)
		case e.Op.Seen:
			seen[e.Worker] = append(seen[e.Worker], e.Op.Index)
		}
		known[e.Worker%feeds][e.Op.Data] = e.Op.Index
	}
	for id := feeds; id < feedWorkers; id++ {
		want := slices.Sorted(maps.Values(known[id%feeds]))
		for i, index := range seen[id] {
			if i >= len(want) || index != want[i] {
				return fmt.Errorf("%w: watcher %d was given index %d as its write number %d", errGapOrRepeat, id, index, i+1)
			}
		}
	}
	return nil
}
