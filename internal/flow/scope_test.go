package flow_test

import (
	"testing"

	"meshd/api"
	"meshd/internal/state/access"
)

func TestAStepThatReadsAKeyOutOfItsTokensScopeFails(t *testing.T) {
	m := startWith(t, `steps: {none: {when: 'false'}}`, nil, nil)
	m.token = &access.Token{Serial: 1, Name: "ci", Role: api.TokenAgent, Scope: api.Scope{Only: []string{"ci/**"}}}
	m.submit(api.FlowRequest{File: `steps: {s: {needs: a, board: limit, input: .board.limit}}`})
	m.is("failed dead")
	m.says(`board key "limit"`)
	m.hasRun()
}
