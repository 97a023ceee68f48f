package systemtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

// checkout is a folder of the project "shop", in which commands run.
type checkout struct {
	t    *testing.T
	mesh *testnet.Mesh
	dir  string
}

func newCheckout(t *testing.T, nodes int) checkout {
	c := checkout{t, testnet.Processes(t, nodes), t.TempDir()}
	check(t, os.WriteFile(filepath.Join(c.dir, ".meshd.yaml"), []byte("project: shop\n"), 0o600))
	check(t, os.Mkdir(filepath.Join(c.dir, "src"), 0o700))
	return c
}

func (c checkout) command(args ...string) *exec.Cmd {
	cmd := c.mesh.Command(args...)
	cmd.Dir = c.dir
	return cmd
}

func (c checkout) run(args ...string) testnet.Result {
	c.t.Helper()
	return testnet.Run(c.t, c.command(args...))
}

func (c checkout) held() (names []string) {
	c.t.Helper()
	for _, lock := range wantJSON[[]api.Lock](c.t, c.run("locks", "--json")) {
		names = append(names, lock.Names...)
	}
	return names
}

func (c checkout) wantHeld(names ...string) {
	c.t.Helper()
	if held := c.held(); !slices.Equal(held, names) {
		c.t.Fatalf("%q are held, want %q", held, names)
	}
}

func TestOneOfEightSimultaneousClaimsWins(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 3)
	var claims []*exec.Cmd
	for i, path := range []string{"Src/Ä.go", "src/ä.go", "src/a\u0308.go", "./x/../src/Ä.go", c.dir + "/src/ä.go", "src", "src/*.go", "**"} {
		claims = append(claims, c.command("claim", path, "--as", fmt.Sprint("agent", i), "--reason", fmt.Sprint("job", i), "--addr", c.mesh.Nodes[i%3].Addr()))
	}
	results := together(t, claims)
	winner := slices.IndexFunc(results, func(r testnet.Result) bool { return r.Code == 0 })
	for i, result := range results {
		if i != winner {
			wantRefusal(t, result, 75, fmt.Sprintf("held by agent%d since 2", winner), fmt.Sprintf("(job%d)", winner))
		}
	}
}

func TestClaimsAreReleasedByTheirAgentOrByForce(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 1)
	wantRefusal(t, c.run("claim", "a"), 2, "--as")
	wantSuccess(t, c.run("claim", "a", "b", "src", "--as", "coder"))
	wantSuccess(t, testnet.Run(t, withEnv(c.command("claim", "a"), "MESHD_AGENT=coder")))
	wantRefusal(t, c.run("lock", "-n", "./src/new.go", "--as", "coder", "--", "true"), 75, "files/shop/src/**")
	wantRefusal(t, c.run("release", "a", "--as", "other"), 77, "coder", "--force")
	wantSuccess(t, c.run("release", "A", "--as", "coder"))
	c.wantHeld("files/shop/b", "files/shop/src/**")

	holder := startStubbornLock(t, c.mesh, "deploy", "--ttl=3s")
	wantWords(t, wantSuccess(t, c.run("release", "--force", "b", "deploy", "--as", "operator")), "files/shop/b", "deploy")
	wantWords(t, wantSuccess(t, c.run("events", "lock.forced")), `"owner":"coder"`, `"by":"operator"`)
	if result := holder.wait(); result.Code != 76 {
		t.Errorf("the holder of a broken lock ended with %v", result)
	}
	holdLock(t, c.mesh, "builder", "", "src")
	wantRefusal(t, c.run("release", "--force", "src"), 2, "both")
	wantSuccess(t, c.run("release", "--as", "coder"))
	c.wantHeld("src")

	// Under a lock, a claim is that lock's, and ends with it.
	wantSuccess(t, c.run("lock", "./src/", "--", "meshd", "claim", "src/a.go", "other.go"))
	c.wantHeld("src")
	wantSuccess(t, c.run("claim", "brief", "--as", "coder", "--ttl", "1"))
	wantSuccess(t, c.run("claim", "brief", "--as", "patient", "-w", "1m"))
}

func TestReleaseNeverLeavesAPathHeldInSilence(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 1)
	fence := wantJSON[api.AcquireReply](t, c.run("claim", "a", "b", "src", "src/x", "gone/", "--as", "coder", "--json")).Fence
	wantSuccess(t, c.run("claim", "theirs", "--as", "other"))
	wantRefusal(t, c.run("release", "src/x", "--as", "coder"), 2, "src/**")
	wantRefusal(t, c.run("release", "a", "theirs", "--as", "coder"), 77, "other")
	wantSuccess(t, c.run("release", "gone", "src", "src/x", "unclaimed", "--as", "coder"))
	c.wantHeld("files/shop/a", "files/shop/b", "files/shop/theirs")

	wantSuccess(t, c.run("board", "put", "k", "v", "--fence", fmt.Sprint(fence)))
	wantSuccess(t, c.run("release", "--force", "a"))
	wantRefusal(t, c.run("board", "put", "k", "v", "--fence", fmt.Sprint(fence)), 76)
	c.wantHeld("files/shop/theirs", "files/shop/b")
}

func TestAClaimLastsAsLongAsItsProcess(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 1)
	agent := startBackground(t, exec.Command("sleep", "600"))
	pid := fmt.Sprint(agent.cmd.Process.Pid)
	wantSuccess(t, c.run("claim", "a", "--as", "coder", "--pid", pid))
	wantSuccess(t, c.run("claim", "a", "--as", "coder")) // which keeps the terms

	node := c.mesh.Nodes[0]
	status, reply := askNode(t, node, "POST /v1/claims", `{"owner":"heir","names":["b"],"pid":`+pid+`,"pid_start":"another process"}`,
		"Authorization: Bearer "+tokenOfMesh(t, c.mesh))
	if status != 400 {
		t.Errorf("a pid that names another process got %d %s", status, reply)
	}
	node.Kill()
	node.Start()
	c.wantHeld("files/shop/a")

	agent.stop(syscall.SIGKILL)
	wantSuccess(t, c.run("claim", "a", "--as", "next", "-w", "1m"))
	wantWords(t, wantSuccess(t, c.run("events", "lock.released")), `"owner":"coder"`) // not merely expired
	wantRefusal(t, c.run("claim", "b", "--pid", pid), 2, "not running")
}

func TestADeadlockIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 3)
	for _, agent := range []string{"coder", "architect", "reviewer", "tester", "docs"} {
		wantSuccess(t, c.run("claim", agent+".md", "--as", agent))
	}
	var waiters []*background
	pairs := [][2]string{{"coder", "architect"}, {"architect", "reviewer"}, {"reviewer", "tester"}, {"docs", "architect"}}
	for i, pair := range pairs {
		cmd := withEnv(c.command(), "MESHD_AGENT="+pair[0], "MESHD_ADDR="+c.mesh.Nodes[i%3].Addr())
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", "meshd claim -w 10m " + pair[1] + ".md && meshd release"}
		waiters = append(waiters, startBackground(t, cmd))
		testnet.Await(t, pair[0]+" to wait", func() bool { return len(wantJSON[[]api.Wait](t, c.run("locks", "--waits", "--json"))) == i+1 })
	}
	wantWords(t, wantSuccess(t, c.run("locks")), "WAITS FOR")
	graph := wantSuccess(t, c.run("locks", "--dot"))
	for _, pair := range pairs {
		wantWords(t, graph, fmt.Sprintf(`"agent:%s" -> "agent:%s"`, pair[0], pair[1]))
	}

	wantRefusal(t, c.run("claim", "coder.md", "--as", "tester", "-w", "10m"), 78,
		"tester waits for", "coder waits for", "architect waits for", "reviewer waits for", "behind the cycle: docs.")
	wantWords(t, wantSuccess(t, c.run("events", "lock.deadlock")), `"cycle":["tester","coder","architect","reviewer"]`)
	wantSuccess(t, c.run("release", "--as", "tester"))
	for _, waiter := range waiters {
		wantSuccess(t, waiter.wait())
	}
	c.wantHeld()

	wantRefusal(t, c.run("lock", "x", "--", "meshd", "lock", "x", "--", "true"), 78, "nested")
	wantSuccess(t, c.run("lock", "-s", "x", "--", "meshd", "lock", "-s", "x", "--", "true"))
	wantSuccess(t, c.run("lock", "--slots=2", "x", "--", "meshd", "lock", "--slots=2", "x", "--", "true"))
	wantRefusal(t, c.run("lock", "--slots=2", "x", "--", "meshd", "lock", "--slots=3", "x", "--", "true"), 2, "2 slots")
}

func TestAHigherPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 1)
	wantSuccess(t, c.run("claim", "a", "--as", "coder"))
	var waiters []*background
	for i, priority := range []string{"-1", "0", "5"} {
		waiters = append(waiters, startBackground(t, c.command("lock", "./a", "--priority", priority, "--", "sh", "-c", "printf %s, "+priority+" >>order")))
		awaitLockWaiters(t, c.mesh, "files/shop/a", i+1)
	}
	wantSuccess(t, c.run("release", "--as", "coder"))
	wantSuccess(t, waiters[0].wait())
	if order, err := os.ReadFile(filepath.Join(c.dir, "order")); string(order) != "5,0,-1," {
		t.Errorf("they ran as %s (%v)", order, err)
	}
}

func TestRulesBindOwnersAndRanks(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, 1)
	apply := func(text string) testnet.Result {
		return testnet.Run(t, withStdin(c.command("rules", "apply", "-"), text))
	}
	shown := wantSuccess(t, apply("\ufeffOwners: {\"./API/**\": architect}\r\n\r\nranks: [\"files/**\", schema, review]\r\n"))
	if again := wantSuccess(t, apply(shown)); again != shown {
		t.Errorf("%s became %s", shown, again)
	}
	wantRefusal(t, apply("owners: {}\nrank: [a]"), 2, "stdin:2", "unknown key")
	wantRefusal(t, apply(""), 2, "empty")
	wantRefusal(t, c.run("rules", "aply"), 2, "aply")

	wantRefusal(t, c.run("claim", "api/v1.go", "--as", "coder"), 77, "owners: files/shop/api/**: architect")
	wantSuccess(t, c.run("lock", "./api/v1.go", "--as", "architect", "--", "meshd", "lock", "schema", "--", "true"))
	wantRefusal(t, c.run("lock", "review", "--", "meshd", "lock", "schema", "--", "true"), 77, "ranks")
	wantSuccess(t, apply("{}"))
	wantSuccess(t, c.run("claim", "api/v1.go", "--as", "coder"))
}
