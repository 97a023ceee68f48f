package operation

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// decoder reads one type of body, and holds it to its schema in the OpenAPI document.
type decoder struct {
	registry huma.Registry
	schema   *huma.Schema
	quick    *shortcut // nil if every body needs the schema
}

func newDecoder(registry huma.Registry, request reflect.Type) *decoder {
	return &decoder{registry: registry, schema: registry.Schema(request, true, ""), quick: newShortcut(request, nil)}
}

func decode[Request any](d *decoder, text []byte, into *Request) error {
	if d.quick != nil && decodePlainly(d.quick, text, into) {
		return nil
	}
	*into = *new(Request)
	var parsed any
	if err := json.Unmarshal(text, &parsed); err != nil {
		return refusal(http.StatusBadRequest, &huma.ErrorDetail{Location: "body", Message: err.Error()})
	}
	var verdict huma.ValidateResult
	at := huma.NewPathBuffer(nil, 0)
	at.Push("body")
	if huma.Validate(d.registry, d.schema, at, huma.ModeWriteToServer, parsed, &verdict); len(verdict.Errors) > 0 {
		return refusal(http.StatusUnprocessableEntity, verdict.Errors...)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return refusal(http.StatusUnprocessableEntity, &huma.ErrorDetail{Location: "body", Message: err.Error()})
	}
	return nil
}

func refusal(status int, causes ...error) *Problem {
	return describeRefusal(status, "validation failed", causes...)
}
