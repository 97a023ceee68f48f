package constraints

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"meshd/internal/codec"
)

// Link is all that a part sees of the network. Nodes have their numbers in the
// Plan. Messages between two nodes arrive in order. Calls about one node, and
// calls to Report, never overlap; other calls may.
type Link interface {
	// Send must not wait for the node to call Receive. At most two messages are
	// ever unread.
	Send(ctx context.Context, node int, message []byte) error
	Receive(ctx context.Context, node int) ([]byte, error)
	// Report delivers to Plan.Collect.
	Report(ctx context.Context, report []byte) error
}

// report is one node's values in the best assignment as of a verdict.
type report struct {
	Cluster  int     `msgpack:"c"`
	Node     int     `msgpack:"n"`
	Verdict  verdict `msgpack:"v"`
	Values   []int32 `msgpack:"a"`
	Messages int64   `msgpack:"m"` // sent since the last report
}

// cores is held while computing a round. It leaves a core to the rest of the
// process, which has leases to renew, and serves concurrent searches in turn.
var cores = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))

// reportBatch is the most reports in one call to Link.Report.
const reportBatch = 1024

// RunPart runs what Plan.Part encoded until the search ends, or ctx does.
func RunPart(ctx context.Context, encoded []byte, link Link) error {
	began := time.Now()
	var part part
	if err := codec.Unmarshal(encoded, &part); err != nil {
		return fmt.Errorf("read a part of the problem: %w", err)
	}
	all, ctx := errgroup.WithContext(ctx)
	reports := make(chan report, reportBatch)
	all.Go(func() error { return forward(ctx, reports, link) })
	all.Go(func() error {
		defer close(reports)
		return runShares(ctx, &part, func(ctx context.Context, s *share) error {
			return newRunner(&part, s, began.Add(part.TimeLeft), link, reports).run(ctx)
		})
	})
	return all.Wait()
}

// runShares runs side by side the shares that wait for other nodes or use all
// the time. The rest, of which there may be very many, take turns.
func runShares(ctx context.Context, part *part, run func(context.Context, *share) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var brief []*share
	for _, s := range part.Shares {
		if s.Algorithm == DPOP && len(s.Neighbours) == 0 {
			brief = append(brief, s)
		} else {
			group.Go(func() error { return run(ctx, s) })
		}
	}
	group.Go(func() error {
		for _, s := range brief {
			if err := run(ctx, s); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// forward sends all waiting reports at once, never waiting to fill a batch.
func forward(ctx context.Context, reports <-chan report, link Link) error {
	for first := range reports {
		batch := []report{first}
		for range len(reports) {
			batch = append(batch, <-reports)
		}
		encoded, err := codec.Marshal(batch)
		if err != nil {
			return err
		}
		if err := link.Report(ctx, encoded); err != nil {
			return err
		}
	}
	return nil
}

// message is everything one node tells a neighbour in one round.
type message struct {
	Round    int       `msgpack:"r"`
	Moves    []int32   `msgpack:"m,omitempty"` // a variable's ID, its new value, and so on
	Notes    []note    `msgpack:"n,omitempty"`
	Sums     []score   `msgpack:"s,omitempty"` // to the parent in the spanning tree
	Verdicts []verdict `msgpack:"v,omitempty"` // to the children
}

// runner takes one share through its rounds.
type runner struct {
	piece     *piece
	algorithm algorithm
	anytime   *anytime
	link      Link
	reports   chan<- report
	sent      int64
}

func newRunner(part *part, s *share, deadline time.Time, link Link, reports chan<- report) *runner {
	p := newPiece(part, s)
	return &runner{piece: p, algorithm: algorithms[s.Algorithm](p), anytime: newAnytime(p, deadline), link: link, reports: reports}
}

func (r *runner) run(ctx context.Context) error {
	for round := 0; ; round++ {
		notes, err := r.exchange(ctx, round)
		if err != nil {
			return err
		}
		select {
		case cores <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		due := r.anytime.advance(round, r.piece.measure())
		finished := r.anytime.finished(round)
		if !finished {
			r.algorithm.step(round, notes)
		}
		<-cores
		for _, report := range due {
			report.Messages, r.sent = r.sent, 0
			if report.Verdict.Last {
				report.Messages += int64((report.Verdict.StopAt - round) * len(r.piece.Neighbours))
			}
			select {
			case r.reports <- report:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if finished {
			return nil
		}
	}
}

// exchange sends each neighbour one message and waits for one from each. That
// is the only synchronisation: distant nodes may be rounds apart.
func (r *runner) exchange(ctx context.Context, round int) ([]note, error) {
	p := r.piece
	for _, node := range p.Neighbours {
		out := p.outbox[node]
		out.Round = round
		encoded, err := codec.Marshal(out)
		if err != nil {
			return nil, err
		}
		if err := r.link.Send(ctx, node, encoded); err != nil {
			return nil, err
		}
		*out = message{}
		r.sent++
	}
	notes := p.ownNotes
	p.ownNotes = nil
	for _, node := range p.Neighbours {
		encoded, err := r.link.Receive(ctx, node)
		if err != nil {
			return nil, err
		}
		var in message
		if err := codec.Unmarshal(encoded, &in); err != nil {
			return nil, fmt.Errorf("read round %d: %w", round, err)
		}
		if in.Round != round {
			return nil, fmt.Errorf("a neighbour's message for round %d was lost", round)
		}
		for i := 0; i+1 < len(in.Moves); i += 2 {
			p.set(p.local[Var(in.Moves[i])], in.Moves[i+1])
		}
		for _, n := range in.Notes {
			n.Var = p.local[n.Var]
			notes = append(notes, n)
		}
		r.anytime.hear(node, &in)
	}
	return notes, nil
}
