package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"meshd/api"
	"meshd/internal/limits"
	"meshd/internal/placement"
)

const eventStreamType = "text/event-stream"

type solveInput struct{ Body api.SolveRequest }

func (r *routes) registerSolve() {
	schemas := r.api.OpenAPI().Components.Schemas
	schemas.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[float64]())
	schemas.RegisterTypeAlias(reflect.TypeFor[api.Value](), reflect.TypeFor[json.RawMessage]())
	op := operation("solve", http.MethodPost, "/v1/solve", "Solve a problem across the live nodes; needs no quorum")
	op.MaxBodyBytes, op.BodyReadTimeout = limits.SolveRequestBytes, bodyTime
	op.Responses = map[string]*huma.Response{"200": {
		Description: "Server-sent events: `progress` a few times a second, then `result`, each with the best answer; or `error`, with a problem",
		Content:     map[string]*huma.MediaType{eventStreamType: {Schema: schemas.Schema(reflect.TypeFor[api.SolveResult](), true, "")}},
	}}
	huma.Register(r.api, op, func(ctx context.Context, in *solveInput) (*huma.StreamResponse, error) {
		solve, err := r.Solver.Prepare(ctx, in.Body)
		if err != nil {
			return nil, problemFor(err)
		}
		return &huma.StreamResponse{Body: func(stream huma.Context) {
			_, w := humago.Unwrap(stream)
			streamSolve(stream.Context(), w, solve)
		}}, nil
	})
}

func streamSolve(ctx context.Context, w http.ResponseWriter, solve *placement.Solve) {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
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

// sendEvent gives up on a client that has stopped reading.
func sendEvent[Data any](w http.ResponseWriter, event string, data Data) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(limits.SolveSilence)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, encoded); err != nil {
		return err
	}
	return control.Flush()
}
