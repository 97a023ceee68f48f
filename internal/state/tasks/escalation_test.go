package tasks

import (
	"testing"
	"time"

	"meshd/api"
	"meshd/internal/base/meshversion"
)

func TestOnlyACancellationOverridesAnEscalation(t *testing.T) {
	timeOut := func(m *mesh, _ api.LeaseID, _ api.TaskID) { m.pass(time.Minute) }
	for _, c := range []struct {
		version meshversion.Version
		stop    func(m *mesh, worker api.LeaseID, task api.TaskID)
		outcome api.Outcome
		asked   int
	}{
		{3, timeOut, api.OutcomeTimeout, 0},
		{4, timeOut, api.OutcomeEscalate, 1},
		{4, func(m *mesh, worker api.LeaseID, _ api.TaskID) { m.expect(m.locks.EndLease(worker), nil) }, api.OutcomeEscalate, 1},
		{4, func(m *mesh, _ api.LeaseID, task api.TaskID) { m.expect(m.Cancel(task), nil) }, api.OutcomeCancelled, 0},
	} {
		m := newMesh(t)
		m.version = c.version
		worker := m.hire("a", 1)
		attempt := m.starts(m.add(api.NewTask{TimeoutMillis: time.Minute.Milliseconds()}))
		m.expect(m.Escalate(Escalation{Task: attempt.ID, Caller: Caller{Fence: attempt.Fence}, Reason: "not mine"}), nil)
		c.stop(m, worker, attempt.ID)
		m.expect(m.tryFinish(attempt, api.OutcomeDone), api.CodeLost)
		equal(t, m.show(attempt.ID).Attempts[0].Outcome, c.outcome)
		equal(t, m.announced("question.asked"), c.asked)
	}
}
