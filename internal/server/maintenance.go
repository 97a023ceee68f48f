package server

import (
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"meshd/api"
	"meshd/internal/state/operation"
)

var _ = operation.Add(&operations,
	operation.Spec{ID: "audit", Route: "POST /v1/audit", Waits: true, Summary: "Compare the replicas' states at one entry"},
	func(ctx context.Context, r *routes, _ *operation.None) (api.Audit, error) {
		replicas := slices.DeleteFunc(r.Members.Members(), func(m api.Member) bool { return m.Role == api.RoleSpare })
		return r.Store.Audit(ctx, replicas)
	},
)

var _ = operation.AddHTTP(&operations,
	operation.Spec{
		ID: "backup", Route: "GET /v1/backup", Summary: "Download a backup, which ends in its own checksum",
		Responses: bytesResponse,
	},
	func(ctx context.Context, r *routes, _ *operation.None) (*huma.StreamResponse, error) {
		backup, err := r.Backups.Open(ctx)
		if err != nil {
			return nil, err
		}
		return streamed(backup, nil), nil // a copy that is cut short fails its checksum
	},
)

// probe answers /healthz and /readyz, which need no token and so tell nothing more.
func (s *Server) probe(w http.ResponseWriter, path string) {
	switch routes := s.routes.Load(); {
	case routes == nil:
		operation.WriteProblem(w, 0, api.Errorf(api.CodeUnavailable, "starting"))
	case path == "/readyz" && routes.Members.Status().Leader == "":
		operation.WriteProblem(w, 0, api.Errorf(api.CodeUnavailable, "no leader"))
	default:
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "ok\n")
	}
}
