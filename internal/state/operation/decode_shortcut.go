package operation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// shortcut says when a struct that has been decoded is sure to have kept to its schema.
type shortcut struct {
	required [][]int
	// ruled fields have rules that their Go types lack, so they must have been left out.
	ruled [][]int
	lists []listShortcut
}

// listShortcut is for a field that is a slice of structs.
type listShortcut struct {
	index []int
	each  *shortcut
}

// newShortcut returns nil for a struct in which a field with rules may look left out when it was not.
func newShortcut(of reflect.Type, within []reflect.Type) *shortcut {
	if of.Kind() != reflect.Struct || hasMethods(of) && len(within) > 0 || slices.Contains(within, of) {
		return nil
	}
	s := new(shortcut)
	for _, field := range reflect.VisibleFields(of) {
		if field.Anonymous {
			continue
		}
		if !strings.Contains(field.Tag.Get("json"), ",omit") || field.Tag.Get("required") == "true" {
			s.required = append(s.required, field.Index)
		}
		var each *shortcut
		if field.Type.Kind() == reflect.Slice && hasNoRules(field) {
			each = newShortcut(field.Type.Elem(), append(slices.Clip(within), of))
		}
		switch {
		case isPlain(field):
		case each != nil:
			s.lists = append(s.lists, listShortcut{field.Index, each})
		case showsAbsence(field.Type):
			s.ruled = append(s.ruled, field.Index)
		default:
			return nil
		}
	}
	return s
}

// hasMethods is for such as UnmarshalJSON.
func hasMethods(t reflect.Type) bool { return reflect.PointerTo(t).NumMethod() > 0 }

func hasNoRules(field reflect.StructField) bool {
	rest := string(field.Tag)
	for _, key := range []string{"json", "doc", "choices"} { // the schema is not held to choices
		rest = strings.Replace(rest, fmt.Sprintf("%s:%q", key, field.Tag.Get(key)), "", 1)
	}
	return strings.TrimSpace(rest) == ""
}

func isPlain(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return hasNoRules(field) && !hasMethods(t) && slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64, reflect.Uint64}, t.Kind())
}

// showsAbsence reports whether only null, "" or a value that the schema allows decodes to a type's zero.
func showsAbsence(t reflect.Type) bool {
	return t == reflect.TypeFor[time.Time]() || !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) &&
		slices.Contains([]reflect.Kind{reflect.String, reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind())
}

func (s *shortcut) allows(value reflect.Value, hasEmptyText bool) bool {
	if slices.ContainsFunc(s.required, func(index []int) bool { return value.FieldByIndex(index).IsZero() }) ||
		slices.ContainsFunc(s.ruled, func(index []int) bool { return hasEmptyText || !value.FieldByIndex(index).IsZero() }) {
		return false
	}
	for _, list := range s.lists {
		items := value.FieldByIndex(list.index)
		for i := range items.Len() {
			if !list.each.allows(items.Index(i), hasEmptyText) {
				return false
			}
		}
	}
	return true
}

// decodePlainly spares the busiest calls a second parse. It accepts only what the schema
// is sure to, and leaves it to word every refusal.
func decodePlainly[Request any](s *shortcut, text []byte, into *Request) bool {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if bytes.Contains(text, []byte("null")) || strict.Decode(into) != nil || len(bytes.Trim(text[strict.InputOffset():], " \t\r\n")) > 0 {
		return false
	}
	return s.allows(reflect.ValueOf(into).Elem(), bytes.Contains(text, []byte(`""`)))
}
