package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"meshd/api"
	"meshd/client"
)

// Cycle returns a step that takes a lock and releases it, under a lease that lasts until ctx ends.
func Cycle(ctx context.Context, c *client.Client, name string) (Step, error) {
	lease, err := c.NewLease(ctx, client.LeaseOptions{Owner: "bench", TTL: time.Minute})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = lease.Close(ctx) }) // which only stops the renewals
	options := client.LockOptions{Names: []string{name}, Wait: time.Minute}
	return func(ctx context.Context) error {
		lock, err := lease.Acquire(ctx, options)
		if err != nil {
			return err
		}
		return lock.Release(ctx)
	}, nil
}

// Plain talks HTTP and JSON to one node, as a program in any language would.
type Plain struct {
	Addr, Token string
	HTTP        *http.Client
}

// NewPlain keeps a connection for each of up to so many callers.
func NewPlain(addr, token string, callers int) Plain {
	return Plain{addr, token, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers, DisableCompression: true}}}
}

// Post makes one call. A refusal is an *api.Error.
func Post[Reply, Body any](ctx context.Context, p Plain, path string, body Body) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+p.Addr+path, bytes.NewReader(encoded))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+p.Token)
	response, err := p.HTTP.Do(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if problem := new(api.Error); response.StatusCode != http.StatusOK && json.Unmarshal(text, problem) == nil {
		return reply, problem
	} else if err != nil || response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %s: %w", path, response.Status, err)
	}
	return reply, json.Unmarshal(text, &reply)
}

// Cycle is the other Cycle without the Go client. Its lease needs no renewal for an hour.
func (p Plain) Cycle(ctx context.Context, name string) (Step, error) {
	lease, err := Post[api.LeaseReply](ctx, p, "/v1/leases", api.LeaseRequest{Owner: "bench", TTLMillis: time.Hour.Milliseconds()})
	return func(ctx context.Context) error {
		grant, err := Post[api.AcquireReply](ctx, p, "/v1/locks/acquire", api.AcquireRequest{Lease: lease.ID, Names: []string{name}, WaitMillis: 60_000})
		if err == nil {
			_, err = Post[api.Empty](ctx, p, "/v1/locks/release", api.ReleaseRequest{Lease: lease.ID, Fence: grant.Fence})
		}
		return err
	}, err
}

// Renew renews a lease once.
func (p Plain) Renew(ctx context.Context, lease api.LeaseID) error {
	_, err := Post[api.RenewReply](ctx, p, "/v1/leases/"+string(lease)+"/renew", api.Empty{})
	return err
}
