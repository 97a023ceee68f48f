package operation

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"meshd/api"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/pipeline"
)

type echo struct {
	Key, ID string
	Request api.AcquireRequest
}

// rig is a router with one operation of today's, and one of a later version.
type rig struct {
	*Router
	mux     *http.ServeMux
	version meshversion.Version
}

func newRig() *rig {
	r := &rig{mux: http.NewServeMux(), version: meshversion.Oldest}
	newAPI := func(mux humago.Mux) huma.API {
		config := huma.DefaultConfig("test", "1")
		config.CreateHooks = nil
		return humago.New(mux, config)
	}
	r.Router = NewRouter(r.mux, newAPI, func(_ context.Context, needed meshversion.Version) error {
		if needed > r.version {
			return api.Errorf(api.CodeInvalid, "too old")
		}
		return nil
	}, func(context.Context, string, time.Time, error) {})
	var list List[None]
	handle := func(_ context.Context, _ None, in *WriteTo[string, api.AcquireRequest]) (echo, error) {
		return echo{in.Key, in.ID, in.Request}, nil
	}
	Add(&list, Spec{ID: "old", Route: "POST /old/{id}", Frame: pipeline.Acquire}, handle)
	Add(&list, Spec{ID: "new", Route: "POST /new/{id}", Frame: pipeline.Release, Since: 4}, handle)
	list.Mount(r.Router, None{})
	return r
}

// bothWays makes one call over HTTP and on a pipeline, which must answer alike.
func (r *rig) bothWays(t *testing.T, path string, op pipeline.Op, body string) string {
	t.Helper()
	request, response := httptest.NewRequest(http.MethodPost, path+"/thing", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set(api.HeaderIdempotencyKey, "key")
	r.mux.ServeHTTP(response, request)
	piped, err := r.Answer(t.Context(), &pipeline.Frame{Op: op, Key: "key", ID: "thing", Body: []byte(body)})
	if err != nil {
		piped, _ = json.Marshal(ProblemFor(err))
	}
	if got := strings.TrimSpace(response.Body.String()); got != string(piped) {
		t.Errorf("%s: HTTP gives %s, and a pipeline %s", body, got, piped)
	}
	return string(piped)
}

func TestHTTPAndPipelinesDecodeAlike(t *testing.T) {
	r := newRig()
	for body, want := range map[string]string{
		`{"lease":"l","names":["x"],"wait_ms":5}`: `{"Key":"key","ID":"thing","Request":{"lease":"l","names":["x"],"wait_ms":5}}`,
		`{"lease":"","names":null}`:               `"Request":{"lease":"","names":null}`,
		`{"lease":"l"}`:                           "expected required property names",
		`{"lease":"l","names":["x"],"wait":5}`:    "body.wait: unexpected property",
		`{"lease":"l","names":["x",null]}`:        "body.names[1]: expected string",
		`{"lease":"l","names":["x"]} {}`:          `"status":400`,
		`{"lease":"l","names":["x"],"slots":1.5}`: `"status":422`,
	} {
		if got := r.bothWays(t, "/old", pipeline.Acquire, body); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", body, got, want)
		}
	}
}

func TestAnOperationWaitsForItsMeshVersion(t *testing.T) {
	r, body := newRig(), `{"lease":"l","names":["x"]}`
	if got := r.bothWays(t, "/new", pipeline.Release, body); !strings.Contains(got, "too old") {
		t.Errorf("at version 3: %s", got)
	}
	r.version = 4
	if got := r.bothWays(t, "/new", pipeline.Release, body); !strings.Contains(got, `"ID":"thing"`) {
		t.Errorf("at version 4: %s", got)
	}
}

func TestOnlyATypeWithNoFurtherRulesIsPlain(t *testing.T) {
	registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
	for request, want := range map[reflect.Type]bool{
		reflect.TypeFor[api.AcquireRequest](): true, reflect.TypeFor[api.ReleaseRequest](): true, reflect.TypeFor[api.TakeRequest](): true,
		reflect.TypeFor[api.WriteRequest](): false, reflect.TypeFor[api.EmitRequest](): false, reflect.TypeFor[api.SpendRequest](): false,
	} {
		if got := newDecoder(registry, request).plain; got != want {
			t.Errorf("%s: plain is %v", request, got)
		}
	}
}

func TestTheQuickDecodeAcceptsOnlyWhatTheSchemaDoes(t *testing.T) {
	quick := newDecoder(huma.NewMapRegistry("#/", huma.DefaultSchemaNamer), reflect.TypeFor[api.TakeRequest]())
	thorough := *quick
	thorough.plain = false
	keys := []string{"lease", "lease", "LEASE", "holding", "wait_ms", "other"}
	values := []string{`"l"`, `"l"`, `""`, "1", "-1", "1.5", "1e3", "true", "null", "[]", "[1]", "[-1]", "[null]", `["l"]`, "{}"}
	random, accepted := rand.New(rand.NewPCG(1, 1)), 0
	for range 20_000 {
		var fields []string
		for range random.IntN(4) {
			fields = append(fields, fmt.Sprintf("%q:%s", keys[random.IntN(len(keys))], values[random.IntN(len(values))]))
		}
		text := []byte("{" + strings.Join(fields, ",") + "}" + []string{"", "\n", "}", "\v"}[random.IntN(4)])
		var got, want api.TakeRequest
		if decodePlainly(quick, text, &got) {
			if accepted++; decode(&thorough, text, &want) != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s passes as %+v, which the schema reads as %+v or refuses", text, got, want)
			}
		}
	}
	if accepted < 100 {
		t.Fatalf("only %d bodies took the quick way", accepted)
	}
}
