package systemtest

import (
	"encoding/json"
	"strings"
	"testing"

	"meshd/peer"
	"meshd/testnet"
)

// placed is what `meshd place --json` promises.
type placed struct {
	Status     string
	Cost       float64
	Violations int
	Assignment map[string]string
	Nodes      map[string][]string
}

const twoPairs = `
hosts: {coder1: {}, coder2: {}}
tasks: {t1: {}, t2: {}, t3: {}, t4: {}}
crowding: 2
together:
  - {tasks: [t1, t2], cost: 3}
  - {tasks: [t3, t4], cost: 6}
`

func TestPlace(t *testing.T) {
	mesh := testnet.Processes(t, 1)
	mesh.Add(func(c *peer.Config) { c.Labels = map[string]string{"gpu": "a100"} })
	mesh.Settle()
	place := func(text string, flags ...string) testnet.Result {
		cmd := mesh.Command(append([]string{"place", "-"}, flags...)...)
		cmd.Stdin = strings.NewReader(text)
		return testnet.Run(t, cmd)
	}

	t.Run("two pairs stay together, with a proof", func(t *testing.T) {
		got := wantJSON[placed](t, place(twoPairs, "--json"))
		on := got.Assignment
		if got.Status != "optimal" || got.Cost != 4 || on["t1"] != on["t2"] || on["t3"] != on["t4"] || on["t1"] == on["t3"] || len(got.Nodes) != 2 {
			t.Errorf("%+v", got)
		}
		wantWords(t, wantSuccess(t, place(twoPairs, "--local")), "TASK", "t4", "coder1", "optimal: cost 4")
	})

	t.Run("a search alone claims no proof", func(t *testing.T) {
		for _, algorithm := range []string{"dsa", "mgm2", "maxsum"} {
			if got := wantJSON[placed](t, place(twoPairs, "--json", "--rounds=200", "--algo", algorithm)); got.Status != "feasible" || got.Cost != 4 {
				t.Errorf("%s: %+v", algorithm, got)
			}
		}
	})

	t.Run("hosts default to the nodes and their labels", func(t *testing.T) {
		got := wantJSON[placed](t, place("tasks: {train: {needs: [gpu], cost: {n2: 0.25}}, web: {}}\napart: [{tasks: [train, web]}]", "--json"))
		if got.Assignment["train"] != "n2" || got.Assignment["web"] != "n1" || got.Cost != 0.25 {
			t.Errorf("%+v", got)
		}
		wantRefusal(t, place("tasks: {t: {}}", "--local"), 2, "stdin:1:", "no hosts")
	})

	t.Run("an impossible placement names the trouble", func(t *testing.T) {
		const hosts = "hosts: {a: {capacity: {cpu: 3}}, b: {capacity: {cpu: 3}}}\n"
		for tasks, words := range map[string][]string{
			"tasks: {train: {needs: [gpu]}, web: {}}":          {`task "train"`, `"gpu"`},
			"tasks: {t1: &t {uses: {cpu: 3}}, t2: *t, t3: *t}": {`9 of "cpu"`, "is 6"},
			"tasks: {t1: &t {uses: {cpu: 2}}, t2: *t, t3: *t}": {`has only 3 of "cpu"`},
		} {
			result := place(hosts+tasks, "--json")
			var got placed
			if err := json.Unmarshal([]byte(result.Stdout), &got); err != nil || result.Code != 1 || got.Status != "infeasible" || got.Violations == 0 {
				t.Errorf("%s: %v", tasks, result)
			}
			wantWords(t, result.Stderr, words...)
		}
	})

	t.Run("names stay text in a terminal", func(t *testing.T) {
		if out := wantSuccess(t, place(`tasks: {"\e[2Jwipe": {}}`)); strings.Contains(out, "\x1b") || !strings.Contains(out, "wipe") {
			t.Errorf("%q", out)
		}
	})
}
