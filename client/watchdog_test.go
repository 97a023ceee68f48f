package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"meshd/api"
)

// standIn is a node that refuses a ping, as the oldest release does, and leaves all else to serve.
func standIn(t *testing.T, notify func(string), serve http.HandlerFunc) *Client {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set(api.HeaderMesh, "mesh"); r.URL.Path == "/v1/whoami" {
			http.Error(w, `{"code":"not_found"}`, http.StatusNotFound)
		} else {
			serve(w, r)
		}
	}))
	t.Cleanup(node.Close)
	c, err := New(Config{Addrs: []string{node.URL}, Secret: "a secret for this test alone", Notify: notify})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// The stand-in ends its work only once the client has shown progress, which it does past attemptTime.
func TestASlowCallOnALiveNodeShowsProgressAndFinishes(t *testing.T) {
	t.Parallel()
	var calls sync.WaitGroup
	for name, slow := range map[string]func(*Client) error{
		"an audit": func(c *Client) error { _, err := c.Audit(t.Context()); return err },
		"a write":  func(c *Client) error { return c.CancelTask(t.Context(), "t1") },
		"any read": func(c *Client) error { _, err := c.Rules(t.Context()); return err },
	} {
		shown, show := context.WithCancelCause(t.Context())
		c := standIn(t, func(message string) { show(errors.New(message)) }, func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-shown.Done():
				_, _ = w.Write([]byte("{}"))
			case <-r.Context().Done():
			}
		})
		calls.Go(func() {
			if err := slow(c); err != nil || !strings.Contains(context.Cause(shown).Error(), "still at work") {
				t.Errorf("%s: %v, after %v", name, err, context.Cause(shown))
			}
		})
	}
	calls.Wait()
}

func TestAFailureToConnectNamesItsCause(t *testing.T) {
	t.Parallel()
	c := standIn(t, nil, nil)
	refused := unreachable(syscall.ECONNREFUSED)
	for cause, words := range map[error]string{
		syscall.ECONNREFUSED:     "start one",
		syscall.EMFILE:           "this process that is out of file descriptors",
		context.DeadlineExceeded: "frozen, overloaded or out of file descriptors",
		&net.DNSError{Name: "dekstop", Err: "no such host"}: "dekstop: no such host",
	} {
		err := c.giveUp(moreTelling(unreachable(&net.OpError{Err: cause}), refused))
		if !errors.Is(err, api.CodeUnavailable) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "start one") != (words == "start one") {
			t.Errorf("%v: %v", cause, err)
		}
	}
}
