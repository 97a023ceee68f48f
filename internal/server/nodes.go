package server

import (
	"context"
	"net/http"
	"time"

	"meshd/api"
)

type memberInput struct {
	Write
	Member string `path:"member" doc:"A member's name or ID"`
}

func (r *routes) registerNodes() {
	route(r, operation("get-status", http.MethodGet, "/v1/status", "Describe this node; needs no quorum"), r.status)
	route(r, operation("list-members", http.MethodGet, "/v1/members", "List the members; needs no quorum"),
		func(context.Context, *struct{}) ([]api.Member, error) { return r.Members.Members(), nil })
	route(r, operation("leave", http.MethodPost, "/v1/members/{member}/leave", "Let a member leave for good"), r.dismiss(true))
	route(r, operation("remove", http.MethodDelete, "/v1/members/{member}", "Remove a member for good"), r.dismiss(false))
}

// countsTime bounds a spare's search for a copy of the tasks.
const countsTime = 250 * time.Millisecond

func (r *routes) status(ctx context.Context, _ *struct{}) (api.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, countsTime)
	defer cancel()
	status := r.Members.Status()
	status.Tasks, _ = r.Store.TaskCounts(ctx) // the rest must be said even with none in reach
	return status, nil
}

func (r *routes) dismiss(leaving bool) func(context.Context, *memberInput) (api.Empty, error) {
	return func(ctx context.Context, in *memberInput) (api.Empty, error) {
		return api.Empty{}, r.Members.Dismiss(ctx, in.requestID(), in.Member, leaving)
	}
}
