package chaos

import (
	"encoding/json"
	"net/http"

	"meshd/api"
)

func alterTasks(change func(*api.NewTask)) plant {
	return alter("/v1/tasks", func(r *api.AddTasksRequest) {
		for i := range r.Tasks {
			change(&r.Tasks[i])
		}
	})
}

var (
	ignoredLocks   = alterTasks(func(t *api.NewTask) { t.Locks = nil })
	ignoredKeys    = alterTasks(func(t *api.NewTask) { t.Key = "" })
	ignoredAfter   = alterTasks(func(t *api.NewTask) { t.After = nil })
	neverRetried   = alterTasks(func(t *api.NewTask) { t.Retries = new(0) })
	lostCheckpoint = alter("/checkpoint", func(r *api.CheckpointRequest) { r.Data = "" })
	changedResult  = alter("/finish", func(r *api.FinishRequest) { r.Result += "0" })
)

// earlyRetry ends each first attempt as its worker gets it.
func earlyRetry(x exchange) answer {
	a := x.forward()
	var reply api.TakeReply
	if x.is("/take") && json.Unmarshal(a.body, &reply) == nil {
		x.body = nil
		for _, given := range reply.Start {
			if given.Attempt == 1 {
				x.send(http.MethodDelete, "/v1/leases/"+string(given.Lease), "expire-"+string(given.Lease))
			}
		}
	}
	return a
}

// alwaysRetried gives every task retries, and a reason to use one.
func alwaysRetried(x exchange) answer {
	if x.is("/take") {
		return earlyRetry(x)
	}
	return alterTasks(func(t *api.NewTask) { t.Retries = nil })(x)
}

// lateResults tells a worker that the result of an attempt that was over is accepted.
func lateResults(x exchange) answer {
	a := earlyRetry(x)
	if x.is("/finish") && a.status == http.StatusGone {
		return answer{http.StatusOK, a.header, []byte("{}")}
	}
	return a
}
