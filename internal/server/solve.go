package server

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"meshd/api"
	"meshd/internal/limits"
	"meshd/internal/placement"
)

type solveInput struct{ Body api.SolveRequest }

func (r *routes) registerSolve() {
	schemas := r.api.OpenAPI().Components.Schemas
	schemas.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[float64]())
	schemas.RegisterTypeAlias(reflect.TypeFor[api.Value](), reflect.TypeFor[json.RawMessage]())
	op := operation("solve", http.MethodPost, "/v1/solve", "Solve a problem across the live nodes; needs no quorum")
	op.MaxBodyBytes, op.BodyReadTimeout = limits.SolveRequestBytes, bodyTime
	op.Responses = streamOf[api.SolveResult](r,
		"Server-sent events: `progress` a few times a second, then `result`, each with the best answer; or `error`, with a problem")
	huma.Register(r.api, op, func(ctx context.Context, in *solveInput) (*huma.StreamResponse, error) {
		solve, err := r.Solver.Prepare(ctx, in.Body)
		if err != nil {
			return nil, problemFor(err)
		}
		return eventStream(func(w http.ResponseWriter, request *http.Request) { streamSolve(request.Context(), w, solve) }), nil
	})
}

func streamSolve(ctx context.Context, w http.ResponseWriter, solve *placement.Solve) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result, err := solve.Run(ctx, func(best api.SolveResult) {
		if sendEvent(w, api.SolveEventProgress, best) != nil {
			stop()
		}
	})
	// If the last event cannot be sent, there is nobody to tell.
	if err != nil {
		_ = sendEvent(w, api.SolveEventError, problemFor(err))
	} else {
		_ = sendEvent(w, api.SolveEventResult, result)
	}
}
