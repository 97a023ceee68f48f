package server

import (
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"meshd/api"
)

const backupType = "application/octet-stream"

func (r *routes) registerOperations() {
	r.mux.Handle("GET /metrics", r.Metrics.Handler())
	route(r, operation("audit", http.MethodPost, "/v1/audit", "Compare the replicas' states at one entry"),
		func(ctx context.Context, _ *struct{}) (api.Audit, error) {
			replicas := slices.DeleteFunc(r.Members.Members(), func(m api.Member) bool { return m.Role == api.RoleSpare })
			return r.Store.Audit(ctx, replicas)
		})
	backup := operation("backup", http.MethodGet, "/v1/backup", "Download a backup, which ends in its own checksum")
	backup.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{backupType: {}}}}
	huma.Register(r.api, backup, r.backup)
}

func (r *routes) backup(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, patienceOf(ctx))
	defer cancel()
	backup, err := r.Backups.Open(ctx)
	if err != nil {
		return nil, problemFor(err)
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		defer func() { _ = backup.Close() }()
		reply.SetHeader("Content-Type", backupType)
		_, _ = io.Copy(reply.BodyWriter(), backup) // a copy that is cut short fails its checksum
	}}, nil
}

// probe answers /healthz and /readyz, which need no token and so tell nothing more.
func (s *Server) probe(w http.ResponseWriter, path string) {
	switch routes := s.routes.Load(); {
	case routes == nil:
		writeProblem(w, 0, api.Errorf(api.CodeUnavailable, "starting"))
	case path == "/readyz" && routes.Members.Status().Leader == "":
		writeProblem(w, 0, api.Errorf(api.CodeUnavailable, "no leader"))
	default:
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "ok\n")
	}
}
