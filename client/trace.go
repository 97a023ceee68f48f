package client

import (
	"context"
	"net/http"
	"regexp"
	"sync"

	"meshd/api"
)

type traceparentKey struct{}

// Compiling it at start-up would cost every command half a millisecond.
var traceparentForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{0,256})?$`)
})

// WithTraceparent makes every request under the context part of a W3C trace. Text
// that is no traceparent is ignored, as the standard asks.
func WithTraceparent(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" || !traceparentForm().MatchString(traceparent) {
		return ctx
	}
	return context.WithValue(ctx, traceparentKey{}, traceparent)
}

func setTraceparent(ctx context.Context, header http.Header) {
	if traceparent, ok := ctx.Value(traceparentKey{}).(string); ok {
		header.Set(api.HeaderTraceparent, traceparent)
	}
}
