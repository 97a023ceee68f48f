package server

import (
	"context"
	"net/http"

	"meshd/api"
)

// Staleness is the choice that every read of the board has. It is exported for huma's sake.
type Staleness struct {
	Stale bool `query:"stale" doc:"Read a copy that may be old, and says how old; needs no quorum"`
}

type getInput struct {
	Staleness
	Key string `query:"key" required:"true"`
}

type listInput struct {
	Staleness
	Prefix string `query:"prefix"`
	After  string `query:"after" doc:"The next of the page before"`
	Limit  int    `query:"limit" minimum:"0" doc:"At most this many keys, and never more than 1,000"`
}

// Keys are never part of a path, where // and .. would not survive.
func (r *routes) registerBoard() {
	route(r, operation("board-get", http.MethodGet, "/v1/board/get", "Read a key"),
		func(ctx context.Context, in *getInput) (api.Entry, error) { return r.Store.Get(ctx, in.Key, in.Stale) })
	route(r, operation("board-list", http.MethodGet, "/v1/board/list", "Read a page of the keys with a prefix"),
		func(ctx context.Context, in *listInput) (api.EntryPage, error) {
			return r.Store.List(ctx, in.Prefix, in.After, in.Limit, in.Stale)
		})
	for kind, summary := range map[api.OpKind]string{api.OpPut: "Write a key", api.OpDelete: "Delete a key", api.OpAdd: "Add to a number, within bounds"} {
		route(r, operation("board-"+string(kind), http.MethodPost, "/v1/board/"+string(kind), summary),
			func(ctx context.Context, in *write[api.WriteRequest]) (api.WriteReply, error) {
				return r.Store.Write(ctx, in.requestID(), kind, in.Body)
			})
	}
	route(r, operation("board-txn", http.MethodPost, "/v1/board/txn", "Carry out several steps, all or none"),
		func(ctx context.Context, in *write[api.TxnRequest]) (api.TxnReply, error) {
			results, err := r.Store.Txn(ctx, in.requestID(), in.Body)
			return api.TxnReply{Results: results}, err
		})
}
