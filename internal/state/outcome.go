package state

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"meshd/api"
	"meshd/internal/base/codec"
	"meshd/internal/node/transport"
)

// outcome is the result of a command. The machine remembers it as it is encoded.
type outcome struct {
	Err      *api.Error       `msgpack:"e,omitempty"`
	Lease    api.LeaseID      `msgpack:"l,omitempty"`
	TTL      time.Duration    `msgpack:"t,omitempty"`
	Fence    api.Fence        `msgpack:"f,omitempty"`
	Queued   bool             `msgpack:"q,omitempty"`
	Over     bool             `msgpack:"o,omitempty"` // the grant with this Fence has ended since
	Node     transport.NodeID `msgpack:"n,omitempty"`
	Index    uint64           `msgpack:"i,omitempty"`
	Writes   []api.WriteReply `msgpack:"w,omitempty"`
	Freed    []byte           `msgpack:"r,omitempty"` // JSON of []api.Lock
	Reply    []byte           `msgpack:"j,omitempty"` // JSON
	Stop     []api.Stop       `msgpack:"s,omitempty"`
	Granted  []bool           `msgpack:"g,omitempty"`
	Existing []byte           `msgpack:"k,omitempty" since:"4"` // JSON of []api.ExistingTask
	Drain    bool             `msgpack:"d,omitempty" since:"4"`
	Taken    [][]byte         `msgpack:"tk,omitempty" since:"4"` // the outcome of each take that a binding carried
	// Outdated is set if nothing was done, since what the command was made from has changed.
	Outdated bool `msgpack:"x,omitempty"`

	encoded []byte // if set, it stands for all the rest
}

var encodedSuccess = []byte{msgpcode.FixedMapLow}

func (o outcome) encode() []byte {
	switch {
	case o.encoded != nil:
		return o.encoded
	case reflect.ValueOf(&o).Elem().IsZero():
		return encodedSuccess
	}
	return codec.MustMarshal(o)
}

// encodeGrant is the outcome with a Fence, and Over. Every replica makes two for each lock, so it is spelt out.
func encodeGrant(fence api.Fence, over bool) []byte {
	encoded := append(make([]byte, 0, 16), msgpcode.FixedMapLow|1, msgpcode.FixedStrLow|1, 'f', msgpcode.Uint64)
	if encoded = binary.BigEndian.AppendUint64(encoded, uint64(fence)); over {
		encoded[0]++
		encoded = append(encoded, msgpcode.FixedStrLow|1, 'o', msgpcode.True)
	}
	return encoded
}

func failure(err error) outcome { return outcome{Err: asProblem(err)} }

func asProblem(err error) *api.Error {
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*api.Error](err); ok {
		return problem
	}
	return api.Errorf(api.CodeFailed, "%v", err)
}

func decodeOutcome(result []byte, err error) (o outcome, _ error) {
	if err == nil && !bytes.Equal(result, encodedSuccess) {
		err = codec.Unmarshal(result, &o)
	}
	if err == nil && o.Err != nil {
		err = o.Err
	}
	return o, err
}

// replyOf is for the API's types, which have JSON names only.
func replyOf[Reply any](reply Reply, err error) outcome {
	if err != nil {
		return failure(err)
	}
	encoded, err := json.Marshal(reply)
	return outcome{Reply: encoded, Err: asProblem(err)}
}

// decodeReply undoes replyOf.
func decodeReply[Reply any](result outcome) (reply Reply, err error) {
	err = json.Unmarshal(result.Reply, &reply)
	return reply, err
}
