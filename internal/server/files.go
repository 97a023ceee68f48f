package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/node/filestore"
	"meshd/internal/state/operation"
	"meshd/internal/state/tasks"
)

func bytesResponse(huma.Registry) map[string]*huma.Response {
	return map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{operation.BytesType: {}}}}
}

// upload is a request's body, left unread.
type upload struct {
	request *http.Request
	control *http.ResponseController
}

// Resolve keeps huma from reading it whole.
func (u *upload) Resolve(ctx huma.Context) []error {
	request, w := humago.Unwrap(ctx)
	u.request, u.control = request, http.NewResponseController(w)
	return nil
}

// Read gives up on a sender that has stalled.
func (u *upload) Read(into []byte) (int, error) {
	_ = u.control.SetReadDeadline(time.Now().Add(operation.BodyTime))
	n, err := u.request.Body.Read(into)
	if errors.Is(err, io.EOF) {
		_ = u.control.SetReadDeadline(time.Time{}) // or it would end the request while the copies are made
	}
	return n, err
}

var _ = operation.Add(&operations,
	operation.Spec{
		ID: "upload-file", Route: "POST /v1/files", Callers: operation.Agents, Since: 4, Waits: true, Streams: true,
		Summary: "Store the request's body, for a task to attach; the same bytes are stored once",
	},
	func(ctx context.Context, r *routes, in *upload) (api.StoredFile, error) {
		if in.request.ContentLength > limits.FileBytes {
			return api.StoredFile{}, filestore.ErrTooLarge
		}
		file, err := r.Files.Upload(ctx, in)
		if errors.Is(err, api.CodeBusy) {
			_, _ = io.CopyN(io.Discard, in, limits.FileBytes) // or its sender would see only a broken connection
		}
		return file, err
	},
)

type fileInput struct {
	operation.Target[api.TaskID]
	Hash api.Hash `path:"sha256" maxLength:"64"`
}

var _ = operation.AddHTTP(&operations,
	operation.Spec{
		ID: "download-file", Route: "GET /v1/tasks/{id}/files/{sha256}", Callers: operation.Readers | operation.Dashboard, Since: 4, Waits: true,
		Summary: "Download a file that a task has, or its result; a copy that goes wrong on the way ends short", Responses: bytesResponse,
	},
	func(ctx context.Context, r *routes, in *fileInput) (*huma.StreamResponse, error) {
		patient, cancel := operation.Patiently(ctx)
		defer cancel()
		file, err := r.Store.FileOf(patient, in.ID, in.Hash)
		if err != nil {
			return nil, err
		}
		content, err := r.Files.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		return streamed(content, map[string]string{
			"Content-Disposition": "attachment",
			"Content-Length":      strconv.FormatInt(file.Size, 10), // which tells the reader of a copy that is cut short
		}), nil
	},
)

// streamed is a reply that sends content as a download, and closes it.
func streamed(content io.ReadCloser, headers map[string]string) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		defer func() { _ = content.Close() }()
		_, w := humago.Unwrap(reply)
		w.Header().Set("Content-Type", operation.BytesType)
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(http.StatusOK)
		_, _ = io.Copy(download{reply.Context(), w}, content)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	}}
}

// download gives up on a reader that has stalled, or whose token has ended.
type download struct {
	ctx context.Context
	w   http.ResponseWriter
}

func (d download) Write(data []byte) (int, error) {
	if err := errors.Join(d.ctx.Err(), http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(operation.BodyTime))); err != nil {
		return 0, err
	}
	return d.w.Write(data)
}

var _ = operation.Add(&operations,
	operation.Spec{
		ID: "append-log", Route: "POST /v1/tasks/{id}/log", Callers: operation.Agents | operation.NoAttempts, Since: 4,
		Summary: "Add to a running attempt's log",
	},
	func(ctx context.Context, r *routes, in *operation.WriteTo[api.TaskID, api.LogRequest]) (reply api.LogReply, _ error) {
		data, err := in.Request.Encoding.Decode(in.Request.Data)
		if err == nil {
			reply.Size, err = r.Files.AppendLog(ctx, tasks.LogName{Task: in.ID, Fence: in.Request.Fence}, in.Request.Offset, data)
		}
		return reply, err
	},
)

type logInput struct {
	operation.Target[api.TaskID]
	Attempt int   `query:"attempt" minimum:"0" doc:"By default the latest"`
	Offset  int64 `query:"offset" minimum:"0" maximum:"1073741824" doc:"The next of the page before"`
}

var _ = operation.Add(&operations,
	operation.Spec{ID: "read-log", Route: "GET /v1/tasks/{id}/log", Callers: operation.Readers | operation.Dashboard, Since: 4, Summary: "Read a page of an attempt's output"},
	func(ctx context.Context, r *routes, in *logInput) (api.LogPage, error) {
		return r.Files.ReadLog(ctx, in.ID, in.Attempt, in.Offset)
	},
)
