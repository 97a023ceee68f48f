package operation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// decoder reads one type of body, and holds it to its schema in the OpenAPI document.
type decoder struct {
	registry huma.Registry
	schema   *huma.Schema
	// plain is set if the schema says no more than the Go type does, and which fields are required.
	plain    bool
	required [][]int
}

func newDecoder(registry huma.Registry, request reflect.Type) *decoder {
	d := &decoder{registry: registry, schema: registry.Schema(request, true, ""), plain: true}
	for _, field := range reflect.VisibleFields(request) {
		if field.Anonymous {
			continue
		}
		d.plain = d.plain && isPlain(field)
		if !strings.Contains(field.Tag.Get("json"), ",omit") {
			d.required = append(d.required, field.Index)
		}
	}
	return d
}

func isPlain(field reflect.StructField) bool {
	t, name := field.Type, fmt.Sprintf("json:%q", field.Tag.Get("json"))
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return (string(field.Tag) == name || string(field.Tag) == fmt.Sprintf("%s doc:%q", name, field.Tag.Get("doc"))) &&
		slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64, reflect.Uint64}, t.Kind()) &&
		reflect.PointerTo(t).NumMethod() == 0 // such as UnmarshalJSON
}

func decode[Request any](d *decoder, text []byte, into *Request) error {
	if d.plain && decodePlainly(d, text, into) {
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

// decodePlainly spares the busiest calls a second parse. It accepts only what the schema
// is sure to, and leaves it to word every refusal.
func decodePlainly[Request any](d *decoder, text []byte, into *Request) bool {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if bytes.Contains(text, []byte("null")) || strict.Decode(into) != nil || len(bytes.Trim(text[strict.InputOffset():], " \t\r\n")) > 0 {
		return false
	}
	fields := reflect.ValueOf(into).Elem()
	return !slices.ContainsFunc(d.required, func(index []int) bool { return fields.FieldByIndex(index).IsZero() })
}

func refusal(status int, causes ...error) *Problem {
	return describeRefusal(status, "validation failed", causes...)
}
