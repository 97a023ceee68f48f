package transport

import (
	"context"
	"sync"

	"meshd/internal/base/codec"
	"meshd/internal/base/meshversion"
	"meshd/internal/base/pool"
)

// calleeLink is the end of a link that accepted it, and answers the calls.
type calleeLink struct {
	*link

	lane     *Lane
	handlers sync.WaitGroup
	pool     *pool.Pool

	mu      sync.Mutex
	running map[uint64]context.CancelFunc
}

func (l *Lane) serve(c *conn) {
	callee := &calleeLink{link: newLink(c), lane: l, running: map[uint64]context.CancelFunc{}}
	callee.pool = pool.New(callee.ctx)
	callee.run(callee.receive, callee.sendPulse)
	callee.handlers.Wait()
}

func (l *calleeLink) receive(e envelope) {
	switch e.form {
	case formOneWay:
		l.lane.deliver(l.conn.peer.ID, e.method, e.body)
	case formCancel:
		l.finish(e.call)
	case formCall:
		ctx, cancel := context.WithCancel(l.ctx) //nolint:gosec // finish calls it
		l.mu.Lock()
		l.running[e.call] = cancel
		l.mu.Unlock()
		l.handlers.Add(1)
		l.pool.Go(func() {
			defer l.handlers.Done()
			l.answer(ctx, e)
		})
	default:
	}
}

func (l *calleeLink) answer(ctx context.Context, call envelope) {
	defer l.finish(call.call)
	body, err := l.lane.handle(ctx, l.conn.peer.ID, call.method, call.body)
	if ctx.Err() != nil {
		return // nobody is listening, and an error would only describe that
	}
	if err == nil {
		err = checkBodySize(body)
	}
	reply := envelope{form: formReply, call: call.call, body: body}
	if err != nil {
		reply.form, reply.body = formError, codec.MustMarshal(codec.Failure(err))
	}
	if l.conn.t.currentVersion() > meshversion.Oldest {
		l.heard.Store(false) // the reply is sign of life enough for all that has come so far
	}
	if l.enqueue(ctx, nil, reply) != nil {
		l.heard.Store(true)
	}
}

func (l *calleeLink) finish(number uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.running[number]; cancel != nil {
		cancel()
		delete(l.running, number)
	}
}

// sendPulse shows a caller that this node is alive. An idle link stays quiet.
func (l *calleeLink) sendPulse() {
	l.mu.Lock()
	busy := len(l.running) > 0
	l.mu.Unlock()
	if l.heard.Swap(false) || busy {
		select {
		case l.outbox <- envelope{form: formPulse}:
		default: // a full queue will be its own sign of life
		}
	}
}
