package systemtest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/testnet"
)

func TestPlaceExplainsAndMovesLittle(t *testing.T) {
	mesh := testnet.Processes(t, 2)
	team := writeProblem(t, "team.yaml", twoPairs)

	t.Run("each task has its share", func(t *testing.T) {
		got := wantJSON[api.SolveResult](t, mesh.Run("place", team, "--json"))
		if c := got.Costs["t1"]; c.Total != "1" || c.Crowding != "1" || c.Next == nil || c.Next.Adds != "5" || len(got.Costs) != 4 || got.Moved != nil {
			t.Errorf("%+v", got)
		}
		wantWords(t, wantSuccess(t, mesh.Run("place", team, "--local")), "COST  CROWDING  NEXT BEST", " +8")
	})

	t.Run("its own answer moves nothing", func(t *testing.T) {
		before := wantSuccess(t, mesh.Run("place", team, "--json"))
		wantWords(t, wantSuccess(t, testnet.Run(t, withStdin(mesh.Command("place", team, "--from=-"), before))), "cost 4, moved 0")
	})

	t.Run("tasks and hosts come and go", func(t *testing.T) {
		before := writeProblem(t, "before.json", `{"assignment": {"t1": "coder1", "t2": "coder2", "t3": "gone", "retired": "coder1"}}`)
		for moveCost, want := range map[string]string{"0.5": "cost 5, moved 2", "100": "cost 109, moved 1"} {
			wantWords(t, wantSuccess(t, mesh.Run("place", team, "--from", before, "--move-cost", moveCost)), want, "MOVED FROM", "gone")
		}
		wantWords(t, wantSuccess(t, mesh.Run("place", team, "--from", before, "--local")), "cost 6, moved 2")
	})

	t.Run("bad flags are refused by name", func(t *testing.T) {
		empty := writeProblem(t, "empty.json", `{"assignment": {}}`)
		wantWords(t, wantSuccess(t, mesh.Run("place", team, "--from", empty)), "moved 0")
		wantRefusal(t, mesh.Run("place", team, "--move-cost=2"), 2, "needs --from")
		wantRefusal(t, mesh.Run("place", team, "--from", team), 2, "team.yaml", "place --json")
		wantRefusal(t, mesh.Run("place", team, "--from", empty, "--move-cost=-1"), 2, "negative")
		wantRefusal(t, mesh.Run("place", team, "--from", empty, "--move-cost=lots"), 2, `"lots"`)
		wantRefusal(t, mesh.Run("place", "-", "--from=-"), 2, "both be stdin")
	})
}

func TestMovesCountFromTheOldPlacementAfterANodeDies(t *testing.T) {
	const tasks = 40
	mesh := testnet.Processes(t, 3)
	request := api.SolveRequest{
		Format: "place", Algorithm: "dsa", TimeoutMillis: 3_600_000, From: map[string]string{}, MoveCost: "0.25",
		Text: "hosts: {a: , b: }\ncrowding: 1\ntasks:\n",
	}
	for i := range tasks {
		request.Text += fmt.Sprintf("  t%d:\n", i)
		request.From[fmt.Sprint("t", i)] = "a"
	}
	ctx, finish := context.WithTimeout(t.Context(), time.Minute)
	defer finish()
	const evenSpread = "385" // 2 * 190 pairs, and 20 moves
	got, err := mesh.Client().Solve(ctx, request, func(r api.SolveResult) {
		if len(r.Nodes) == 2 {
			finish()
		} else if r.Cost == evenSpread {
			mesh.Nodes[0].Kill()
		}
	})
	if err != nil || len(got.Nodes) != 2 || got.Cost != evenSpread || got.Moved == nil || *got.Moved != tasks/2 {
		t.Errorf("%v: %+v", err, got)
	}
}

func TestAnInterruptedPlacementIsStillExplained(t *testing.T) {
	mesh := testnet.Processes(t, 1)
	cmd := mesh.Command("place", writeProblem(t, "team.yaml", twoPairs), "--algo=dsa", "--timeout=1h")
	if out := interruptAtFirstProgress(t, cmd); !strings.Contains(out, "CROWDING") {
		t.Errorf("no costs in\n%s", out)
	}
}
