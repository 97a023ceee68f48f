package server

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"meshd/api"
)

func (r *routes) registerWorkers() {
	route(r, operation("register-worker", http.MethodPost, "/v1/workers", "Make a lease a worker, or change its terms"),
		func(ctx context.Context, in *write[api.WorkerRequest]) (api.Empty, error) {
			return api.Empty{}, r.Store.Register(ctx, in.requestID(), in.Body)
		})
	route(r, operation("list-workers", http.MethodGet, "/v1/workers", "List the workers and their breakers"),
		func(ctx context.Context, _ *struct{}) ([]api.Worker, error) { return r.Store.Workers(ctx) })
	route(r, operation("list-variants", http.MethodGet, "/v1/variants", "Compare the variants of each capability"),
		func(ctx context.Context, _ *struct{}) ([]api.VariantFigures, error) { return r.Store.Variants(ctx) })

	next := operation("next-task", http.MethodPost, "/v1/tasks/next", "Wait for one attempt; the same key gives the same one")
	next.Responses = map[string]*huma.Response{"204": {Description: "The wait ran out"}}
	register(r, next, r.next)
	waitingRoute(r, operation("take-tasks", http.MethodPost, "/v1/tasks/take", "Wait for all attempts to start or to stop"), r.take)
	route(r, operation("finish-task", http.MethodPost, "/v1/tasks/{id}/finish", "End an attempt"), r.finish)
	route(r, operation("checkpoint-task", http.MethodPost, "/v1/tasks/{id}/checkpoint", "Save what the next attempt starts from"),
		func(ctx context.Context, in *taskWrite[api.CheckpointRequest]) (api.Empty, error) {
			return api.Empty{}, r.Store.Checkpoint(ctx, in.requestID(), in.ID, in.Body)
		})
	route(r, operation("spend", http.MethodPost, "/v1/tasks/{id}/spend", "Charge a running task's budget"),
		func(ctx context.Context, in *taskWrite[api.SpendRequest]) (api.SpendReply, error) {
			return r.Store.Spend(ctx, in.requestID(), in.ID, in.Body)
		})
}

func (r *routes) take(ctx context.Context, in *write[api.TakeRequest]) (api.TakeReply, error) {
	return r.Store.Take(ctx, in.Body, patienceOf(ctx))
}

func (r *routes) finish(ctx context.Context, in *taskWrite[api.FinishRequest]) (api.Empty, error) {
	return api.Empty{}, r.Store.Finish(ctx, in.requestID(), in.ID, in.Body)
}

type nextReply struct {
	Status int
	Body   *api.Assignment
}

func (r *routes) next(ctx context.Context, in *write[api.NextRequest]) (*nextReply, error) {
	assignment, err := r.Store.Next(ctx, in.requestID(), in.Body, patienceOf(ctx))
	if assignment == nil {
		return &nextReply{Status: http.StatusNoContent}, err
	}
	return &nextReply{http.StatusOK, assignment}, nil
}

// describeAmounts tells huma that an api.Amount is any number in JSON, not a whole one.
func describeAmounts(schemas huma.Registry) {
	schemas.RegisterTypeAlias(reflect.TypeFor[api.Amount](), reflect.TypeFor[float64]())
}
