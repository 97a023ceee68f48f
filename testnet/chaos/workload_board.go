package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"

	"meshd/api"
)

func init() {
	workloads["board"] = func(s *stage) workload {
		return &boardWorkload{history: history[boardOp]{stage: s}, generations: make([]atomic.Int64, (s.config.schedule.crowd+3)/4)}
	}
}

var errTornTxn = errors.New("a transaction was seen half done")

// boardWorkload makes single calls on a few keys, for the key model to judge, and
// moves amounts between two accounts, which must always add up to nothing.
type boardWorkload struct {
	history[boardOp]

	// A key is left after a write with no verdict, since each doubles the search.
	generations []atomic.Int64
}

const (
	opTransfer api.OpKind = "transfer"
	opBalance  api.OpKind = "balance"
)

func (b *boardWorkload) workers() int { return len(b.generations) * workersPerName }

func (b *boardWorkload) round(ctx context.Context, w *worker) bool {
	group := w.id % len(b.generations)
	key := fmt.Sprintf("key-%d-%d", group, b.generations[group].Load())
	seen := b.get(ctx, w, key)
	op := boardOp{Kind: pick(w.random, api.OpPut, api.OpPut, api.OpAdd, api.OpAdd, api.OpDelete, opTransfer), Key: key, Number: w.random.Int64N(6)}
	switch {
	case seen.Outcome == unknown:
		return false
	case op.Kind == opTransfer:
		return b.transfer(ctx, w, op.Number)
	case op.Kind == api.OpAdd:
		op.Number -= 3
	case w.random.IntN(2) == 0:
		op.IfVersion = &seen.Op.Version
	}
	if b.write(ctx, w, op) == unknown {
		b.generations[group].Add(1)
		return false
	}
	return true
}

func (b *boardWorkload) get(ctx context.Context, w *worker, key string) event[boardOp] {
	return b.record(w, boardOp{Kind: opGet, Key: key}, func(op *boardOp) error {
		entry, err := send[api.Entry](ctx, w.caller, request[api.Empty]{method: http.MethodGet, path: "/v1/board/get?key=" + key})
		if op.Version = entry.Version; err == nil {
			op.Value, err = strconv.ParseInt(entry.Value, 10, 64)
		}
		return err
	})
}

func (b *boardWorkload) write(ctx context.Context, w *worker, op boardOp) outcome {
	change := api.Change{Key: op.Key, IfVersion: op.IfVersion}
	if op.Kind == api.OpPut {
		change.Value = fmt.Sprint(op.Number)
	}
	if op.Kind == api.OpAdd {
		change.Delta, change.Min = op.Number, new(int64)
	}
	return b.record(w, op, func(op *boardOp) error {
		reply, err := send[api.WriteReply](ctx, w.caller, request[api.WriteRequest]{
			method: http.MethodPost, path: "/v1/board/" + string(op.Kind), body: &api.WriteRequest{Change: change},
		})
		if op.Version = reply.Version; reply.Value != nil {
			op.Value = *reply.Value
		}
		return err
	}).Outcome
}

// transfer credits first, so that a refused debit has something to take back.
func (b *boardWorkload) transfer(ctx context.Context, w *worker, amount int64) bool {
	accounts := w.random.Perm(2)
	b.record(w, boardOp{Kind: opTransfer, Number: amount}, func(*boardOp) error {
		_, err := send[api.TxnReply](ctx, w.caller, request[api.TxnRequest]{method: http.MethodPost, path: "/v1/board/txn", body: &api.TxnRequest{Ops: []api.Op{
			{Op: api.OpAdd, Change: api.Change{Key: fmt.Sprint("account-", accounts[0]), Delta: amount}},
			{Op: api.OpAdd, Change: api.Change{Key: fmt.Sprint("account-", accounts[1]), Delta: -amount, Min: new(int64(-5))}},
		}}})
		return err
	})
	return b.record(w, boardOp{Kind: opBalance}, func(op *boardOp) error {
		page, err := send[api.EntryPage](ctx, w.caller, request[api.Empty]{method: http.MethodGet, path: "/v1/board/list?prefix=account-"})
		for _, entry := range page.Entries {
			balance, notNumber := strconv.ParseInt(entry.Value, 10, 64)
			op.Value, err = op.Value+balance, errors.Join(err, notNumber)
		}
		return err
	}).Outcome == done
}

func (b *boardWorkload) check() (err error) {
	byKey := map[string][]event[boardOp]{}
	for _, e := range b.events {
		overdrawn := e.Op.Kind == opTransfer && e.Outcome == outcome(api.CodeConflict)
		switch {
		case e.Op.Key != "":
			byKey[e.Op.Key] = append(byKey[e.Op.Key], e)
		case err != nil:
		case e.Op.Value != 0:
			err = fmt.Errorf("%w: the accounts added up to %d", errTornTxn, e.Op.Value)
		case !e.Outcome.expected() && !overdrawn:
			err = fmt.Errorf("a %s was refused: %s", e.Op.Kind, e.Error)
		}
	}
	for key, events := range byKey {
		err = errors.Join(err, checkKey(b.stage, key, events))
	}
	return err
}
