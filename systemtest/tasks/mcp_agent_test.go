package tasks

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"meshd/api"
	"meshd/testnet"
)

// workshop is a mesh, and a folder of the project shop for agents to work in.
type workshop struct {
	*queue

	dir string
}

func newWorkshop(t *testing.T) *workshop {
	t.Helper()
	w := &workshop{queue: newQueue(t, 1), dir: t.TempDir()}
	w.check(os.WriteFile(filepath.Join(w.dir, ".meshd.yaml"), []byte("project: shop\n"), 0o600))
	return w
}

// as prepares a command of one agent's. All agents here have the test for their process,
// so each gets a config folder of its own to keep their records apart.
func (w *workshop) as(name string, args ...string) *exec.Cmd {
	cmd := w.Command(args...)
	cmd.Dir, cmd.Env = w.dir, append(cmd.Env, "MESHD_AGENT="+name, "XDG_CONFIG_HOME="+filepath.Join(w.gates, name), "HOME="+filepath.Join(w.gates, name))
	return cmd
}

func (w *workshop) url() string { return "http://" + w.Nodes[0].Addr() + "/mcp" }

func (w *workshop) token() string { return strings.TrimSpace(w.ok("token")) }

func (w *workshop) locks() []api.Lock {
	w.t.Helper()
	locks, err := w.client.Locks(w.t.Context())
	w.check(err)
	return locks
}

func (w *workshop) awaitWaits(count int) {
	w.t.Helper()
	testnet.Await(w.t, "the queue for locks", func() bool {
		waits, err := w.client.Waits(w.t.Context())
		return err == nil && len(waits) == count
	})
}

type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

// mcpAgent is the Go SDK's client.
type mcpAgent struct {
	*sdk.ClientSession

	t *testing.T
}

func connectAgent(t *testing.T, transport sdk.Transport, revision string) mcpAgent {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).
		Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("asked for revision %s, and got %s", revision, got)
	}
	return mcpAgent{session, t}
}

const (
	sessionless  = "2026-07-28"
	withSessions = "2025-11-25"
)

func (w *workshop) onStdio(name string) mcpAgent {
	w.t.Helper()
	return connectAgent(w.t, &sdk.CommandTransport{Command: w.as(name, "mcp")}, sessionless)
}

func (w *workshop) overHTTP(revision string) mcpAgent {
	w.t.Helper()
	return connectAgent(w.t, &sdk.StreamableClientTransport{Endpoint: w.url(), HTTPClient: &http.Client{Transport: bearer(w.token())}}, revision)
}

type toolResult struct {
	Status, Detail, Next, Owner, After, ID, State, Result string

	Names, Released, Cycle []string
	Blockers               []api.Blocker
	Locks                  []api.Lock
	Waits                  []api.Wait
	Workers                []api.Worker
	Running                []struct{ ID, Worker string }
	Entry                  api.Entry
	Entries                []api.Entry
	Events                 []api.Event
	From, Version          uint64
	More                   bool
	Task                   struct {
		ID, Payload, Checkpoint string
		Locks                   []string
		Attempt                 int
	}
}

// call checks the status, and what holds for all results. It may run on any goroutine.
func (a mcpAgent) call(status, tool, arguments string) (r toolResult) {
	a.t.Helper()
	reply, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		a.t.Errorf("%s %s: %v", tool, arguments, err)
		return r
	}
	text := reply.Content[0].(*sdk.TextContent).Text
	structured, _ := json.Marshal(reply.StructuredContent)
	var asText toolResult
	if json.Unmarshal(structured, &r) != nil || json.Unmarshal([]byte(text), &asText) != nil || r.Status != status || asText.Status != status {
		a.t.Errorf("%s %s: want status %s, got %s and %s", tool, arguments, status, text, structured)
	}
	if isError := status == "invalid" || status == "unavailable" || status == "denied"; reply.IsError != isError {
		a.t.Errorf("%s %s: isError is %v for %s", tool, arguments, reply.IsError, text)
	}
	if status != "ok" && status != "not_found" && r.Next == "" {
		a.t.Errorf("%s %s does not say what to do next: %s", tool, arguments, text)
	}
	return r
}

func (a mcpAgent) ok(tool, arguments string) toolResult {
	a.t.Helper()
	return a.call("ok", tool, arguments)
}

// meanwhile makes a call that must succeed, without waiting for it.
func (a mcpAgent) meanwhile(tool, arguments string) <-chan toolResult {
	done := make(chan toolResult, 1)
	go func() { done <- a.ok(tool, arguments) }()
	return done
}
