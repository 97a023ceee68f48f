package tasks

import (
	"slices"
	"testing"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
)

func gpus(count api.Amount) map[string]api.Amount {
	return map[string]api.Amount{"gpu": count * api.Unit}
}

func (m *mesh) hireGPUs(name string, slots int, count api.Amount) api.LeaseID {
	m.t.Helper()
	return m.register(api.WorkerRequest{Name: name, Slots: slots, Has: gpus(count)})
}

func (m *mesh) gang(size int, pattern api.NewTask) []api.TaskID {
	m.t.Helper()
	pattern.Gang = "g"
	return m.addAll(slices.Repeat([]api.NewTask{pattern}, size)...)
}

func TestResourcesAreHardAndATaskThatCanNeverFitSaysSo(t *testing.T) {
	m := newMesh(t)
	worker := m.hireGPUs("a", 9, 3)
	two, more, huge := m.add(api.NewTask{Uses: gpus(2)}), m.add(api.NewTask{Uses: gpus(2)}), m.add(api.NewTask{Uses: gpus(4)})
	equal(t, m.Grant(Binding{{Task: two, Worker: worker}, {Task: more, Worker: worker}}), false)
	first := m.starts(two)
	contains(t, m.show(more).Why, "It waits for gpu=2")
	contains(t, m.show(huge).Why, "no live worker could ever fit it, as none has gpu=4; start one with `meshd work --has gpu=4")
	m.pass(time.Minute)
	equal(t, m.announced("task.unserved"), 1)
	m.finish(first, api.OutcomeDone)
	m.starts(more, m.add(api.NewTask{Uses: gpus(1)}))
}

func TestALargeTaskOrAGangIsNotStarvedBySmallOnes(t *testing.T) {
	for patience, add := range map[time.Duration]func(*mesh) []api.TaskID{
		limits.LargeTaskPatience: func(m *mesh) []api.TaskID { return m.addAll(api.NewTask{Uses: gpus(4)}) },
		limits.GangPatience:      func(m *mesh) []api.TaskID { return m.gang(2, api.NewTask{Uses: gpus(3)}) },
	} {
		m := newMesh(t)
		m.hireGPUs("a", 9, 4)
		m.hireGPUs("b", 9, 4)
		small := api.NewTask{Uses: gpus(1)}
		m.addAll(slices.Repeat([]api.NewTask{small}, 8)...)
		running := m.round()
		large := add(m)
		m.pass(time.Millisecond)
		m.addAll(slices.Repeat([]api.NewTask{small}, 100)...)
		for began := m.elapsed; m.show(large[0]).State != api.TaskRunning; running = append(running[1:], m.round()...) {
			if m.pass(time.Second); m.elapsed-began > patience+9*time.Second {
				t.Fatalf("after %v: %s", m.elapsed-began, m.show(large[0]).Why)
			}
			m.finish(running[0], api.OutcomeDone)
		}
	}
}

func TestAGangStartsTogetherAndHoldsNothingMeanwhile(t *testing.T) {
	m := newMesh(t)
	a, _ := m.hire("a", 1), m.hire("b", 1)
	busy := m.starts(m.add(api.NewTask{}))
	ids := m.addAll(api.NewTask{Gang: "g", Locks: words("x")}, api.NewTask{Gang: "g"})
	m.pass(20 * time.Second)
	m.starts()
	contains(t, m.show(ids[0]).Why, "until all 2 tasks of the gang g")
	equal(t, m.locks.Free(words("x")), true)
	m.run(m.add(api.NewTask{Locks: words("x")}), api.OutcomeDone)
	m.finish(busy, api.OutcomeDone)
	equal(t, m.Grant(Binding{{Task: ids[0], Worker: a}}), false)
	m.starts(ids...)
}

func TestNoneOfAGangBeginsIfOneWorkerNeverAsks(t *testing.T) {
	m := newMesh(t)
	alive, _ := m.hire("alive", 1), m.hire("dead", 1)
	ids := m.gang(2, api.NewTask{})
	m.place()
	equal(t, len(m.take(alive)), 0)
	equal(t, m.WorthAsking(Ask{Lease: alive}), false)
	m.pass(limits.OfferTime)
	equal(t, m.announced("task.started"), 0)
	equal(t, m.workers.get(alive).Away, false)
	m.is(api.TaskReady, ids...)
	fresh := m.hire("fresh", 1)
	m.place()
	equal(t, len(slices.Concat(m.take(alive), m.take(fresh), m.take(alive))), 2)
}

func TestTwoGangsTakeTurns(t *testing.T) {
	m := newMesh(t)
	for _, name := range words("a b c") {
		m.hire(name, 1)
	}
	first, second := m.gang(2, api.NewTask{}), m.gang(3, api.NewTask{})
	tooMany := m.gang(4, api.NewTask{})
	running := m.round()
	m.is(api.TaskRunning, first...)
	m.pass(time.Minute)
	m.finishAll(running, api.OutcomeDone)
	m.starts(second...)
	contains(t, m.show(tooMany[0]).Why, "could never fit all 4 tasks of the gang g")
}

func TestAFailureStopsTheGangWhichThenStartsAgainWhole(t *testing.T) {
	m := newMesh(t)
	m.hire("a", 3)
	ids := m.gang(3, api.NewTask{})
	running := m.round()
	m.finish(running[0], api.OutcomeDone)
	m.finish(running[1], api.OutcomeRetry)
	m.pass(time.Minute)
	m.starts()
	m.expect(m.tryFinish(running[2], api.OutcomeDone), api.CodeLost)
	m.starts(ids[1:]...)
	m.expect(m.Cancel(ids[1]), nil)
	m.is(api.TaskSkipped, ids[2])
}

func TestAGangIsSeatedWhereAFirstFitWouldFail(t *testing.T) {
	m := newMesh(t)
	m.hireGPUs("large", 2, 4)
	m.hireGPUs("small", 2, 1)
	m.starts(m.addAll(api.NewTask{Gang: "g", Uses: gpus(1)}, api.NewTask{Gang: "g", Uses: gpus(4)})...)
}

func TestAGangThatCouldNeverRunTogetherIsRefused(t *testing.T) {
	for want, batch := range map[string][]api.NewTask{
		"need the lock":           {{Gang: "g", Locks: words("src/**")}, {Gang: "g", Locks: words("src/a")}},
		"comes after another":     {{Name: "a", Gang: "g"}, {Name: "b", After: words("a")}, {Gang: "g", After: words("b")}},
		"could never start":       {{Name: "a", Gang: "g"}, {Name: "b", Gang: "h"}, {Gang: "g", After: words("b")}, {Gang: "h", After: words("a")}},
		"more than the limit of ": slices.Repeat([]api.NewTask{{Gang: "g"}}, limits.GangTasks+1),
	} {
		_, err := CheckBatch(batch)
		newMesh(t).expect(err, api.CodeInvalid)
		contains(t, err.Error(), want)
	}
}

func TestAGangIsOneProbeOfAWorkerThatHasFailed(t *testing.T) {
	m := newMesh(t)
	m.hire("a", 4)
	for range limits.BreakerFailures {
		m.run(m.add(api.NewTask{Retries: new(0)}), api.OutcomeRetry)
	}
	first, second := m.gang(2, api.NewTask{}), m.gang(2, api.NewTask{})
	m.starts()
	m.pass(5 * limits.GangPatience)
	probe := m.starts(first...)
	m.finish(probe, api.OutcomeDone)
	m.starts(second...)
}
