package failures

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/testnet"
)

// renewalRelay stands between a holder and its node. The first renewal takes
// effect, but its reply is kept back. Only one attempt is ever answered.
type renewalRelay struct {
	node     http.Handler
	answered int32 // 1: the first, once it has been retried; 2: the retry
	attempts atomic.Int32
	retried  chan struct{}
}

func (r *renewalRelay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !strings.HasSuffix(request.URL.Path, "/renew") {
		r.node.ServeHTTP(w, request)
		return
	}
	attempt, reply := r.attempts.Add(1), httptest.NewRecorder()
	if attempt == 2 {
		close(r.retried)
	}
	if attempt <= r.answered {
		r.node.ServeHTTP(reply, request)
	}
	var deliver <-chan struct{}
	if attempt == r.answered {
		deliver = r.retried
	}
	select {
	case <-deliver:
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = io.Copy(w, reply.Body) // the test fails if the holder does not get it
	case <-request.Context().Done():
	}
}

func TestARetriedRenewalIsNeverTrustedLongerThanTheLeaderKeepsIt(t *testing.T) {
	t.Parallel()
	for name, answered := range map[string]int32{"the first reply is late": 1, "the first reply is lost": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mesh := testnet.Processes(t, 1)
			node := mesh.Nodes[0]
			relay := &renewalRelay{
				node:     httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.Addr()}),
				answered: answered, retried: make(chan struct{}),
			}
			front := httptest.NewServer(relay)
			t.Cleanup(front.Close)
			c, err := client.New(client.Config{Addrs: []string{front.Listener.Addr().String()}, Secret: mesh.Secret, Fixed: true})
			wantNoError(t, err)

			lease := newLease(t, c, "holder", client.DefaultTTL)
			hold(t, lease, "x")
			rival := queue(t.Context(), newLease(t, node.Client(), "rival", noExpiry), "x", client.Forever)
			receive(t, "the retried renewal to succeed", lease.Renewed())
			if early := lease.Deadline().Sub(awaitGrant(t, rival).at); early > 0 {
				t.Errorf("the lock passed on %v before its holder's deadline", early)
			}
			if lease.Context().Err() == nil {
				t.Error("the holder has not been told to stop")
			}
		})
	}
}

func TestARenewalRetriedWithItsKeyIsNotAnsweredFromMemory(t *testing.T) {
	t.Parallel()
	const ttl, key = 5 * time.Second, "the-same-renewal"
	mesh := testnet.Processes(t, 1)
	caller, rivalLease := bare(t, mesh, mesh.Nodes[0]), newLease(t, mesh.Client(), "rival", noExpiry)
	lease, _ := caller.hold("x", ttl)
	rival := queue(t.Context(), rivalLease, "x", client.Forever)
	wantNoError(t, caller.renew(lease, key))
	keepFaultFor(ttl / 4) // as if its reply were lost

	trustedUntil := time.Now().Add(ttl)
	wantNoError(t, caller.renew(lease, key))
	if early := trustedUntil.Sub(awaitGrant(t, rival).at); early > 0 {
		t.Errorf("the lock passed on %v before the retried renewal ran out", early)
	}
	wantCode(t, caller.renew(lease, key), api.CodeLost)
}
