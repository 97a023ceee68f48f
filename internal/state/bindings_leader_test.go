package state

import (
	"context"
	"testing"
	"testing/synctest"

	"meshd/api"
	"meshd/consensus"
	"meshd/internal/base/codec"
	"meshd/internal/base/meshversion"
	"meshd/internal/state/tasks"
)

// idleWorker returns a mesh with one worker and one task, and the binding of the two.
func idleWorker(t *testing.T, version meshversion.Version) (fixture, tasks.Start) {
	t.Helper()
	f := newFixture(t)
	f.expect(f.RaiseVersion(t.Context(), version), nil)
	worker := f.lease("w")
	_, err := registerWorker(t.Context(), f.Store, keyedBy("join", api.WorkerRequest{Lease: worker}))
	f.expect(err, nil)
	return f, tasks.Start{Task: f.addTasks("add", api.Caller{}, api.NewTask{})[0], Worker: worker}
}

// openTake returns once the take waits. The function that it returns gives the reply.
func (f fixture) openTake(ctx context.Context, ask tasks.Ask) func() api.TakeReply {
	replies := make(chan api.TakeReply, 1)
	go func() {
		reply, _ := f.take(ctx, ask, 60_000) // one that fails starts nothing
		replies <- reply
	}()
	synctest.Wait()
	return func() api.TakeReply { return <-replies }
}

func (f fixture) attemptsAt(id api.TaskID) int {
	return len(checked(f.machine.tasks.Show(id)).Attempts)
}

// forgetfulLog loses the answer to its first command.
type forgetfulLog struct {
	Log

	lost bool
}

func (l *forgetfulLog) Propose(ctx context.Context, body []byte) ([]byte, error) {
	first := !l.lost
	l.lost = true
	result, err := l.Log.Propose(ctx, body)
	if first {
		return nil, api.Errorf(api.CodeUnavailable, "the leader has changed")
	}
	return result, err
}

func TestABindingCarriesTheTakeThatWaits(t *testing.T) {
	for name, c := range map[string]struct {
		one        *RequestID
		answerLost bool
		entries    uint64
	}{
		"an ask for all": {entries: 1},
		"an ask for one": {one: new(RequestIDFor("next")), entries: 2},
		"a lost answer":  {answerLost: true, entries: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, start := idleWorker(t, 4)
				f.log = &forgetfulLog{f.log, !c.answerLost}
				before, reply := f.index, f.openTake(t.Context(), tasks.Ask{Lease: start.Worker, One: c.one})
				if _, err := f.bindWithTakes(t.Context(), "home", codec.MustMarshal([]tasks.Binding{{start}})); (err != nil) != c.answerLost {
					t.Fatalf("the binding gave %v", err)
				}
				if got := reply().Start; len(got) != 1 || got[0].ID != start.Task || f.attemptsAt(start.Task) != 1 {
					t.Fatalf("the worker got %+v", got)
				}
				if f.index-before != c.entries {
					t.Errorf("it took %d entries, want %d", f.index-before, c.entries)
				}
			})
		})
	}
}

func TestAWorkerThatHasHungUpCostsNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := idleWorker(t, 4)
		ctx, hangUp := context.WithCancel(t.Context())
		reply := f.openTake(ctx, tasks.Ask{Lease: start.Worker})
		hangUp()
		_, err := f.bindWithTakes(t.Context(), "home", codec.MustMarshal([]tasks.Binding{{start}}))
		f.expect(err, nil)
		if got := reply(); len(got.Start)+f.attemptsAt(start.Task) > 0 {
			t.Errorf("an attempt has begun: %+v", got)
		}
	})
}

func TestACarriedTakeIsCheckedUnderItsOwnToken(t *testing.T) {
	f, start := idleWorker(t, 4)
	take := carriedTake{envelope{Credential: credential{Attempt: "over"}}, tasks.Ask{Lease: start.Worker}}
	result, err := bindAndTakeCommand.repeat(t.Context(), f.Store, bindAndTake{Bindings: []tasks.Binding{{start}}, Takes: []carriedTake{take}})
	f.expect(err, nil)
	if _, err := decodeOutcome(result.Taken[0], nil); err == nil || f.attemptsAt(start.Task) > 0 {
		t.Error("the take was not refused")
	}
}

func TestFromVersion4ATakeGetsWhatIsBoundLaterInItsEntry(t *testing.T) {
	for version, want := range map[meshversion.Version]int{meshversion.Oldest: 0, 4: 1} {
		f, start := idleWorker(t, version)
		_, err := f.machine.Apply(consensus.Entry{Index: f.index + 1, Commands: []consensus.Command{
			{Body: envelope{}.around(&takeCommand.commandSpec, codec.MustMarshal(tasks.Ask{Lease: start.Worker}))},
			{Body: envelope{}.around(&bindCommand.commandSpec, codec.MustMarshal([]tasks.Binding{{start}}))},
		}})
		f.expect(err, nil)
		if got := f.attemptsAt(start.Task); got != want {
			t.Errorf("at version %d there are %d attempts, want %d", version, got, want)
		}
	}
}
