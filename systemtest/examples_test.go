package systemtest

import (
	"os"
	"strings"
	"testing"

	"meshd/testnet"
)

func runExample(t *testing.T, mesh *testnet.Mesh, name string) string {
	t.Helper()
	cmd := mesh.Command()
	cmd.Path = "../examples/" + name
	_, err := os.ReadFile(cmd.Path) // so that Go's test cache sees it
	check(t, err)
	return wantSuccess(t, testnet.Run(t, cmd))
}

func TestExamples(t *testing.T) {
	t.Parallel()
	mesh := testnet.Processes(t, 3)

	builds, running := runExample(t, mesh, "build-semaphore.sh"), 0
	for line := range strings.Lines(builds) {
		if running += map[bool]int{true: 1, false: -1}[strings.HasPrefix(line, "start")]; running > 2 {
			t.Fatalf("three builds at once:\n%s", builds)
		}
	}
	if strings.Count(builds, "end ") != 6 {
		t.Errorf("want six builds:\n%s", builds)
	}
	if said := runExample(t, mesh, "nightly-job.sh"); strings.Count(said, "runs") != 1 || strings.Count(said, "skips") != 2 {
		t.Errorf("want one server to run the job:\n%s", said)
	}
	wantWords(t, runExample(t, mesh, "two-agents.sh"), "held by coder", "renaming the endpoint", "refused with 75", "Claimed src/api.go")
	wantWords(t, runExample(t, mesh, "blackboard.sh"), "traces is over the budget", "timeouts began", "release 42", "tokens spent: 900")
}
