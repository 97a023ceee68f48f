package chaos

import (
	"errors"
	"testing"
	"time"

	"meshd/api"
)

func TestTheKeyModelJudgesCallsInSequence(t *testing.T) {
	call := func(result outcome, op boardOp) event[boardOp] { return event[boardOp]{Op: op, Outcome: result} }
	put := call(done, boardOp{Kind: api.OpPut, Number: 1, Version: 5})
	lostPut := call(unknown, boardOp{Kind: api.OpPut, Number: 2})
	get := func(value int64, version api.Version) event[boardOp] {
		return call(done, boardOp{Kind: opGet, Value: value, Version: version})
	}
	for name, c := range map[string]struct {
		calls []event[boardOp]
		legal bool
	}{
		"a late write":              {[]event[boardOp]{put, lostPut, get(1, 5), get(2, 9)}, true},
		"a write that is undone":    {[]event[boardOp]{put, lostPut, get(2, 9), get(1, 5)}, false},
		"a lost write":              {[]event[boardOp]{put, call(notFound, boardOp{Kind: opGet})}, false},
		"a version that comes back": {[]event[boardOp]{put, call(done, boardOp{Kind: api.OpDelete}), put}, false},
		"a bound that is passed":    {[]event[boardOp]{put, call(done, boardOp{Kind: api.OpAdd, Number: -2, Value: -1, Version: 6})}, false},
		"a needless refusal":        {[]event[boardOp]{put, call(conflict, boardOp{Kind: api.OpPut, IfVersion: new(api.Version(5))})}, false},
		"a swap on an old version":  {[]event[boardOp]{put, call(done, boardOp{Kind: api.OpPut, IfVersion: new(api.Version(4)), Version: 6})}, false},
	} {
		for i := range c.calls {
			c.calls[i].Call, c.calls[i].Return = time.Duration(2*i), time.Duration(2*i+1)
		}
		if err := checkKey(newStage(Config{Evidence: t.TempDir()}), "key", c.calls); errors.Is(err, errNotLinearizable) == c.legal {
			t.Errorf("%s: %v", name, err)
		}
	}
}
