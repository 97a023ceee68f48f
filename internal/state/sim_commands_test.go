package state

import (
	"fmt"
	"strings"
	"time"

	"meshd/api"
	"meshd/dmutex"
	"meshd/internal/base/meshversion"
	"meshd/internal/node/transport"
	"meshd/internal/state/agents"
	"meshd/internal/state/board"
	"meshd/internal/state/tasks"
)

type simCommand struct {
	tag    tag
	weight int
	draw   func(*simulator) *simCall
}

// simulated has the simulator send a command, more often the higher its weight.
func simulated[Body any](t tag, weight int, draw func(*simulator) Body) simCommand {
	return simCommand{t, weight, func(s *simulator) *simCall {
		s.aimless = false
		body := draw(s)
		if s.aimless && !s.oneIn(20) {
			return nil
		}
		return callOf(s, t, body)
	}}
}

// simCommands has a line for every command. Most aim at what exists, and some at what is over.
var simCommands = []simCommand{
	simulated("", 1, func(*simulator) struct{} { return struct{}{} }),
	simulated(raiseTag, 2, func(s *simulator) meshversion.Version {
		if len(s.log) < s.riseAt {
			return meshversion.Oldest
		}
		return meshversion.Newest
	}),
	simulated("au", 1, func(*simulator) noTerms { return true }),
	simulated("ad", 2, func(s *simulator) admit {
		member := Member{ID: s.someNode(), Name: oneOf(s, "one", "two", "Two", "three"), NoVote: s.oneIn(4), Labels: oneOf(s, nil, []string{"k=v"})}
		return admit{Member: member, Replaces: oneOf(s, "", s.someNode())}
	}),
	simulated("ds", 1, func(s *simulator) dismiss {
		return dismiss{Who: oneOf(s, "two", string(s.someNode())), Leaving: s.oneIn(2)}
	}),
	simulated("rt", 1, (*simulator).someNode),
	simulated("ru", 1, (*simulator).drawRules),
	simulated("em", 1, func(*simulator) emit { return emit{Topic: "build.done", Data: []byte("data")} }),
	simulated("ex", 1, func(s *simulator) exportTurn { return exportTurn{Done: s.oneIn(2), Next: oneOf(s, 0, s.is.event)} }),
	simulated("tx", 5, (*simulator).drawTxn),

	simulated("ag.c", 1, func(s *simulator) checkIn { return checkIn{Who: s.someAgent(), Leaving: s.oneIn(3)} }),
	simulated("ag.s", 2, func(s *simulator) send {
		return send{From: s.someAgent(), To: oneOf(s, s.somePerson(), "*n*"), Text: fmt.Sprint(s.Uint64())}
	}),
	simulated("ag.r", 2, func(s *simulator) receive {
		return receive{checkIn{Who: s.someAgent(), Place: agents.Place{Worktree: oneOf(s, "", "/w")}}, oneOf(s, 0, 30)}
	}),

	simulated("nl", 10, func(s *simulator) newLease {
		ttl := oneOf(s, time.Second, 10*time.Second, time.Minute, time.Hour, 24*time.Hour)
		return newLease{Owner: s.somePerson(), TTL: ttl, Parent: oneOf(s, "", "", "", s.someLease())}
	}),
	simulated("rn", 10, (*simulator).someLease),
	simulated("el", 4, (*simulator).someLease),
	simulated("aq", 16, (*simulator).drawAcquire),
	simulated("rl", 10, (*simulator).drawRelease),
	simulated("cn", 3, (*simulator).someRequest),
	simulated("uc", 5, func(s *simulator) unclaim {
		by := s.somePerson()
		if held := among(s, s.is.requests, (*dmutex.Request).Held); held != nil && s.is.version >= 4 && s.oneIn(6) {
			return unclaim{Lease: dmutex.AgentLease(by), Force: true, By: by, Fence: held.Fence}
		}
		return unclaim{Lease: oneOf(s, dmutex.AgentLease(by), s.someLease()), Names: oneOf(s, nil, s.someNames()), Force: s.oneIn(3), By: by}
	}),

	simulated("ta.w", 12, (*simulator).drawWorker),
	simulated("ta.a", 10, (*simulator).drawTasks),
	simulated("ta.s", 50, func(s *simulator) []tasks.Binding { return s.drawBindings(s.oneIn(2)) }),
	simulated("bt", 25, (*simulator).drawBindAndTake),
	simulated("ta.t", 50, (*simulator).drawTake),
	simulated("ta.f", 24, (*simulator).drawFinish),
	simulated("ta.k", 3, func(s *simulator) tasks.Checkpoint {
		id, caller := s.someAttempt()
		return tasks.Checkpoint{Task: id, Caller: caller, Data: fmt.Append(nil, len(s.log))}
	}),
	simulated("ta.p", 12, func(s *simulator) tasks.Spend {
		id, caller := s.someAttempt()
		return tasks.Spend{Task: id, Caller: caller, Amount: api.Amount(s.IntN(7)), Labels: oneOf(s, nil, []tasks.Label{{Key: "model", Value: s.somePerson()}})}
	}),
	simulated("ta.aw", 6, func(s *simulator) tasks.Await {
		_, caller := s.someAttempt()
		awaited := []api.TaskID{s.someTask(isOpen), s.someTask(isOpen)}[:s.IntN(3)]
		return tasks.Await{ID: fmt.Sprint(s.IntN(6)), Caller: caller, Tasks: awaited, For: oneOf(s, time.Second, time.Hour)}
	}),
	simulated("ta.rp", 1, func(s *simulator) tasks.Replay {
		return tasks.Replay{IDs: []api.TaskID{s.someTask(isOver)}, Variant: "v", Salt: s.Uint64()}
	}),
	simulated("ta.c", 2, func(s *simulator) api.TaskID { return s.someTask(oneOf(s, isOpen, isAttempted, isDeadLetter)) }),
	simulated("ta.rv", 5, func(s *simulator) api.TaskID { return s.someTask(isDeadLetter) }),
	simulated("ta.d", 2, func(s *simulator) api.TaskID { return s.someTask(isDeadLetter) }),

	simulated("fl.s", 4, (*simulator).drawFlow),
	simulated("fl.m", 40, (*simulator).drawMove),
	simulated("fl.r", 4, func(s *simulator) api.TaskID {
		return s.someTask(func(t *tasks.Task) bool { return isFlow(t) && t.State != api.TaskCancelled })
	}),
	simulated("fl.c", 1, func(s *simulator) api.TaskID { return s.someTask(isFlow) }),
	simulated("fl.q", 2, (*simulator).drawQuestion),
	simulated("fl.a", 12, (*simulator).drawAnswer),
	simulated("fl.e", 1, func(s *simulator) tasks.Escalation {
		id, caller := s.someAttempt()
		return tasks.Escalation{Task: id, Caller: caller, Reason: "it is legal work"}
	}),
}

const simTrace api.TraceID = "0123456789abcdef0123456789abcdef"

func (s *simulator) somePerson() string { return oneOf(s, "ann", "Ann", "bob", "cy") }

func (s *simulator) someAgent() someone {
	return oneOf(s, someone{Name: s.somePerson()}, someone{Lease: s.someLease()})
}

func (s *simulator) someNode() transport.NodeID { return oneOf(s, simNodes...) }

func (s *simulator) someKey() string { return oneOf(s, "k/1", "k/2", "n") }

func (s *simulator) someFence() api.Fence {
	return s.is.fence - min(s.is.fence, api.Fence(s.IntN(6)))
}

func (s *simulator) someLease() api.LeaseID {
	ofAttempts := s.oneIn(5)
	return s.leaseThat(func(l *dmutex.Lease) bool { return l.Managed == ofAttempts })
}

// someKeeper is a lease such as a node starts for an agent's process. No caller can name another.
func (s *simulator) someKeeper() api.LeaseID {
	return s.leaseThat(func(l *dmutex.Lease) bool { return !l.Managed && l.TTL != 0 })
}

func (s *simulator) leaseThat(fits func(*dmutex.Lease) bool) api.LeaseID {
	if lease := among(s, s.is.leases, fits); lease != nil {
		return lease.ID
	}
	s.aimless = true
	return "none"
}

// someRequest may have yet to arrive.
func (s *simulator) someRequest() RequestID {
	if call := among(s, s.delayed, func(c *simCall) bool { return bodyOf[acquire](c, "aq") != nil }); call != nil {
		return call.id
	}
	if request := among(s, s.is.requests, func(r *dmutex.Request) bool { return !r.Managed }); request != nil {
		return request.ID
	}
	return s.requestID()
}

func (s *simulator) someNames() []string {
	return checked(dmutex.CleanNames(strings.Fields(oneOf(s, "x", "x", "y", "x y", "z", "d/f", "files/p/a", "d/g y", "d/**"))))
}

func (s *simulator) drawAcquire() acquire {
	want := dmutex.Want{Lease: s.someLease(), Names: s.someNames(), Priority: oneOf(s, 0, 0, 0, 1, -1)}
	switch s.IntN(8) {
	case 0, 1:
		want.Shared, want.Names = true, oneOf(s, want.Names, []string{"d/f"})
	case 2:
		want.Names, want.Slots = []string{"z"}, oneOf(s, 2, 2, 2, 3)
	case 3, 4:
		want.Lease, want.Priority = oneOf(s, want.Lease, dmutex.AgentLease(s.somePerson())), 0
		want.Claim = oneOf(s, &dmutex.Claim{Idle: 2 * time.Second}, &dmutex.Claim{Idle: time.Minute, Default: true}, &dmutex.Claim{Keeper: s.someKeeper()})
		want.Digest = uint64(wantFingerprint(want))
	}
	return acquire{Want: want, Wait: oneOf(s, 0, time.Second, 20*time.Second)}
}

func (s *simulator) drawRelease() release {
	// Version 3 lets an attempt release its task's locks, and go on without them.
	held := among(s, s.is.requests, func(r *dmutex.Request) bool { return r.Held() && (!r.Managed || s.is.version >= 4) })
	switch {
	case held == nil:
		s.aimless = true
		return release{s.someLease(), 0}
	case s.oneIn(10):
		return release{s.someLease(), held.Fence}
	}
	return release{held.Want.Lease, held.Fence}
}

func (s *simulator) drawTxn() txn {
	var ops []api.Op
	for range 1 + s.IntN(2) {
		op := api.Op{Op: oneOf(s, api.OpPut, api.OpAdd, api.OpDelete, api.OpCheck), Change: api.Change{Key: s.someKey()}}
		switch op.Op {
		case api.OpPut:
			op.Value, op.TTLMillis = oneOf(s, "1", "text"), oneOf[int64](s, 0, 2000)
		case api.OpAdd:
			op.Delta, op.Max = 1, oneOf(s, nil, new(int64(3)))
		case api.OpCheck:
			op.IfVersion = new(api.Version(0))
		default:
		}
		ops = append(ops, op)
	}
	return txn{Ops: checked(board.CheckOps(ops)), Fence: oneOf(s, 0, s.someFence())}
}

func (s *simulator) drawRules() setRules {
	if s.newer() {
		return simRules(api.Rules{Services: map[string]api.ServiceLimits{"api": {Rate: oneOf(s, "", "3/s", "30/m"), AtOnce: 1 + s.IntN(3)}}, FileQuota: oneOf(s, "", "100")})
	}
	return simRules(oneOf(s,
		api.Rules{}, api.Rules{}, api.Rules{Owners: map[string]string{"d/**": "ann"}}, api.Rules{Ranks: []string{"x", "y"}},
		api.Rules{Variants: map[string]map[string]float64{"a": {"v": oneOf(s, 0, 0.4, 1)}}},
	))
}

func simRules(rules api.Rules) setRules {
	return setRules{checked(dmutex.CleanRules(rules)), checked(tasks.CleanRules(rules))}
}
