package server

import (
	"context"
	"net/http"

	"meshd/api"
)

type flowInput struct {
	ID    api.TaskID `path:"id"`
	Brief bool       `query:"brief" doc:"Leave out the steps' results"`
}

type traceInput struct {
	ID string `path:"id" doc:"A trace ID, a task's ID, or a correlation ID"`
}

func (r *routes) registerFlows() {
	route(r, operation("start-flow", http.MethodPost, "/v1/flows", "Check a flow's file and start it; wait for it as for any task"),
		func(ctx context.Context, in *tracedWrite[api.FlowRequest]) (api.IDReply, error) {
			id, err := r.Store.StartFlow(ctx, in.requestID(), in.Body)
			return api.IDReply{ID: id}, err
		})
	route(r, operation("list-flows", http.MethodGet, "/v1/flows", "Read a page of flows as tasks, oldest first"),
		func(ctx context.Context, in *Paged) (api.TaskPage, error) {
			listing := in.listing()
			listing.Kind = api.KindFlow
			return r.Store.Tasks(ctx, listing)
		})
	route(r, operation("get-flow", http.MethodGet, "/v1/flows/{id}", "Read a flow and its steps"),
		func(ctx context.Context, in *flowInput) (api.Flow, error) { return r.Store.Flow(ctx, in.ID, in.Brief) })
	route(r, operation("resume-flow", http.MethodPost, "/v1/flows/{id}/resume", "Try again whatever has failed"), action(r.Store.ResumeFlow))
	route(r, operation("cancel-flow", http.MethodPost, "/v1/flows/{id}/cancel", "Cancel a flow; nothing is undone"), action(r.Store.CancelFlow))
	route(r, operation("get-trace", http.MethodGet, "/v1/traces/{id}", "Read a trace as a tree"),
		func(ctx context.Context, in *traceInput) (api.Trace, error) { return r.Store.Trace(ctx, in.ID) })
}
