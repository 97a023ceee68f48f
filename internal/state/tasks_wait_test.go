package state

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"meshd/api"
)

// heedfulLog fails a read whose caller has gone, as the real one does.
type heedfulLog struct{ *stutteringLog }

func (l heedfulLog) Read(ctx context.Context, query []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return l.stutteringLog.Read(ctx, query)
}

func TestAnAbandonedWaitDoesNotEndItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.log = heedfulLog{f.stutteringLog}
		worker := f.lease("w")
		_, err := registerWorker(t.Context(), f.Store, keyedBy("join", api.WorkerRequest{Lease: worker, Slots: 1}))
		f.expect(err, nil)
		parent := f.startOn(worker, f.addTasks("parent", api.Caller{}, api.NewTask{})[0])
		caller := api.Caller{Fence: parent.Fence}
		child := f.addTasks("child", caller, api.NewTask{})

		abandoned, hangUp := context.WithCancel(t.Context())
		ended := make(chan error, 2)
		for _, ctx := range []context.Context{abandoned, t.Context()} {
			go func() {
				_, err := waitTasks(ctx, f.Store, keyedBy("wait", api.WaitTasksRequest{IDs: child, Caller: caller, WaitMillis: time.Minute.Milliseconds()}))
				ended <- err
			}()
			synctest.Wait()
		}
		hangUp()
		<-ended
		f.finishAs(f.startOn(worker, child[0]), api.OutcomeDone) // in the slot that the parent still lends
		f.expect(<-ended, nil)
	})
}
