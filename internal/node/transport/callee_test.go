package transport

import (
	"context"
	"slices"
	"testing"

	"meshd/internal/base/meshversion"
)

func TestAReplyTakesThePlaceOfAPulse(t *testing.T) {
	node := start(t, sharedSecret, "mesh")
	lane := node.Lane(KindCall)
	lane.Handle("ask", func(context.Context, NodeID, []byte) ([]byte, error) { return nil, nil })
	for name, c := range map[string]struct {
		version    meshversion.Version
		heardSince bool
		want       []form
	}{
		"nothing more came":     {meshversion.Newest, false, []form{formReply}},
		"more came":             {meshversion.Newest, true, []form{formReply, formPulse}},
		"at the oldest version": {meshversion.Oldest, false, []form{formReply, formPulse}},
	} {
		node.SetMeshVersion(c.version)
		callee := &calleeLink{link: newLink(&conn{t: node}), lane: lane}
		callee.heard.Store(true)
		if callee.answer(t.Context(), envelope{form: formCall, method: "ask"}); c.heardSince {
			callee.heard.Store(true)
		}
		callee.sendPulse()
		var sent []form
		for len(callee.outbox) > 0 {
			sent = append(sent, (<-callee.outbox).form)
		}
		if !slices.Equal(sent, c.want) {
			t.Errorf("%s: sent %v, want %v", name, sent, c.want)
		}
	}
}
