package server_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"meshd/api"
)

func TestABackupsDownloadEndsWithItsToken(t *testing.T) {
	t.Parallel()
	const size = 24 << 20 // more than sockets buffer for a reader that has stopped
	root, _ := newCaller(t)
	_, err := root.client().Upload(t.Context(), bytes.NewReader(make([]byte, size)), size)
	root.must(err)
	ops := root.named(api.TokenRequest{Name: "ops", Role: admin})
	backup, events := ops.open(t.Context(), "GET /v1/backup", ""), ops.open(t.Context(), "GET /v1/events/stream", "")
	defer func() { _, _ = backup.Body.Close(), events.Body.Close() }()

	root.do(200, "DELETE /v1/tokens/ops", "")
	_, _ = io.Copy(io.Discard, events.Body) // its end shows that the node ends the token's calls
	if got, _ := io.Copy(io.Discard, backup.Body); backup.StatusCode != http.StatusOK || got >= size {
		t.Errorf("got status %d and %d bytes, which have the whole file of %d", backup.StatusCode, got, size)
	}
}
