package tasks

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"meshd/api"
	"meshd/testnet"
)

const tracedFlow = `steps:
  plan: {needs: sh, payload: 'meshd task spend 5 model=small tokens=120; meshd lock x -- meshd task wait $(meshd task add true --needs sh)'}
  ship: {needs: sh, after: plan, payload: exit 65, risk: {impact: high, reversible: true}}`

// runTracedFlow returns once the flow has failed.
func (q *queue) runTracedFlow(traceparent string) (id string) {
	q.work("w", "sh", "--cap", "sh")
	cmd := q.Command("flow", "run", "-", "--detach")
	cmd.Env, cmd.Stdin = append(cmd.Env, "TRACEPARENT="+traceparent), strings.NewReader(tracedFlow)
	id = strings.TrimSpace(q.exits(testnet.Run(q.t, cmd), 0))
	q.ok("answer", string(q.onlyQuestion().ID), "approve", "--as", "ann")
	q.wantWords(q.exits(q.Run("flow", "wait", id), 1, "is failed"), "exit code 65")
	return id
}

func TestOneTraceFollowsARequest(t *testing.T) {
	q := newQueue(t, 1)
	const trace = "0af7651916cd43dd8448eb211c80319c"
	id := q.runTracedFlow("00-" + trace + "-b7ad6b7169203331-01")
	shown := decode[api.Trace](q, "trace", trace)
	var tree []string
	for _, span := range shown.Spans {
		tree = append(tree, fmt.Sprint(span.Depth, " ", span.Kind, " ", span.State))
	}
	equal(q, "the tree", strings.Join(tree, ", "), "0 flow failed, 1 task done, 2 attempt done, 3 task done, 4 attempt done, 3 lock released, "+
		"1 step dead, 2 question approve, 2 task dead, 3 attempt fatal")
	equal(q, "the caller's span", shown.Spans[0].Parent, "b7ad6b7169203331")
	q.wantWords(q.ok("trace", id), "model=small tokens=120", "dead_letter", "3 attempts", "5 spent")
	equal(q, "the dead letter's trace", decode[[]api.Task](q, "dlq", "list")[0].Trace, trace)
	for _, topic := range []string{"task.*", "flow.*", "question.*", "lock.*"} {
		all := q.ok("events", topic, "--json")
		if all == "" || all != q.ok("events", topic, "--json", "--trace", trace) {
			t.Errorf("not all %s events are in the trace:\n%s", topic, all)
		}
	}
}

func TestACorrelationIDNamesATrace(t *testing.T) {
	q := newQueue(t, 1)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+q.Nodes[0].Addr()+"/v1/tasks", strings.NewReader(`{"tasks": [{}, {}]}`))
	q.check(err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(q.ok("token")))
	request.Header.Set(api.HeaderCorrelationID, "order 7/a")
	response, err := http.DefaultClient.Do(request)
	q.check(err)
	q.check(response.Body.Close())
	equal(q, "the header that comes back", response.Header.Get(api.HeaderCorrelationID), "order 7/a")
	equal(q, "spans", len(decode[api.Trace](q, "trace", "order 7/a").Spans), 2)
	q.exits(q.Run("trace", "order 8"), 1, "nothing is kept")
}

// spanSink is a collector that refuses its first batch.
type spanSink struct {
	mu      sync.Mutex
	batches int
	ids     []string
	text    string
}

func (s *spanSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var batch collector.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if s.batches++; s.batches == 1 || err != nil || proto.Unmarshal(body, &batch) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, resource := range batch.GetResourceSpans() {
		for _, span := range resource.GetScopeSpans()[0].GetSpans() {
			s.ids, s.text = append(s.ids, hex.EncodeToString(span.GetSpanId())), s.text+span.String()
		}
	}
}

func TestEachSpanGoesOutOnce(t *testing.T) {
	sink := new(spanSink)
	server := httptest.NewServer(sink)
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	mesh := testnet.Processes(t, 3)
	q := &queue{Mesh: mesh, t: t, client: mesh.Client(), gates: t.TempDir()}
	id := q.runTracedFlow("")
	allSent := func() {
		var want []string
		for _, span := range decode[api.Trace](q, "trace", id).Spans {
			want = append(want, span.ID)
		}
		testnet.Await(t, "the spans", func() bool {
			sink.mu.Lock()
			defer sink.mu.Unlock()
			return len(sink.ids) >= len(want)
		})
		sink.mu.Lock()
		defer sink.mu.Unlock()
		equal(q, "spans", fmt.Sprint(slices.Sorted(slices.Values(sink.ids))), fmt.Sprint(slices.Sorted(slices.Values(want))))
		q.wantWords(sink.text, "tokens", "int_value:120", "small")
	}
	allSent()
	q.ok("flow", "resume", id, "--detach") // each task that is revived gets a new span
	q.ok("answer", string(q.onlyQuestion().ID), "reject", "--as", "ann")
	q.exits(q.Run("flow", "wait", id), 1)
	allSent()
}
