package mcp

import (
	"context"
	"errors"

	"meshd/api"
	"meshd/internal/base/limits"
)

type agreeInput struct {
	Name    string `json:"name"`
	Parties int    `json:"parties" jsonschema:"How many, with you"`
	Text    string `json:"text" jsonschema:"pyDCOP YAML: your variables and constraints. Undeclared names are others' variables"`
	actor
}

func (c *call) agree(ctx context.Context, in agreeInput) (r result, err error) {
	const timeout = limits.MCPWait - limits.SolveGrace
	answer, err := c.mesh.Agree(ctx, api.AgreeRequest{
		Name: in.Name, Parties: in.Parties, Party: c.title(), Text: in.Text, TimeoutMillis: timeout.Milliseconds(),
	})
	if problem, is := errors.AsType[*api.Error](err); is && problem.PartiesMissing {
		return result{Status: statusPending, Detail: err.Error(), Next: "Call agree again. All parties must be in it at once."}, nil
	}
	if err == nil {
		r.Agreement = &answer
	}
	return r, err
}
