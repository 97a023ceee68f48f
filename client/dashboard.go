package client

import (
	"context"
	"net/http"

	"meshd/api"
)

// Ticket signs one browser in to the dashboard. Only the node that gave it, which
// is then the first of Addrs, takes it.
func (c *Client) Ticket(ctx context.Context) (api.Pass, error) {
	return call[api.Pass](ctx, c, write(http.MethodPost, "/v1/tickets", nil))
}
