package meshversion

import (
	"fmt"
	"reflect"
	"strconv"
	"sync"
)

// Needed returns the oldest version that understands all of a value. A field that came
// after the oldest has a tag such as since:"4", and counts unless it is zero. Without
// this, an older replica would pass over the field and go its own way.
func Needed[T any](value *T) Version {
	if !mayNeedMore(reflect.TypeFor[T]()) {
		return Oldest
	}
	return needed(reflect.ValueOf(value))
}

func needed(value reflect.Value) Version {
	most := Oldest
	switch value.Kind() {
	case reflect.Pointer:
		most = needed(value.Elem())
	case reflect.Struct:
		for i := range value.NumField() { // most are zero, and describing a field is slow
			if inner := value.Field(i); !inner.IsZero() {
				most = max(most, Since(value.Type().Field(i)), needed(inner))
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		if mayNeedMore(value.Type()) {
			for _, element := range value.Seq2() {
				most = max(most, needed(element))
			}
		}
	default:
	}
	return most
}

// Since returns the version that brought a field.
func Since(field reflect.StructField) Version {
	text, tagged := field.Tag.Lookup("since")
	if !tagged {
		return Oldest
	}
	number, err := strconv.Atoi(text)
	if err != nil {
		panic(fmt.Sprintf("field %s: since:%q is not a version", field.Name, text))
	}
	return Version(number)
}

var tagged sync.Map // from a type to whether any field within it has the tag

func mayNeedMore(t reflect.Type) bool {
	known, isKnown := tagged.Load(t)
	if !isKnown {
		known, _ = tagged.LoadOrStore(t, hasNewerField(t, map[reflect.Type]bool{}))
	}
	return known == true
}

func hasNewerField(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return hasNewerField(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if Since(field) > Oldest || hasNewerField(field.Type, seen) {
				return true
			}
		}
	default:
	}
	return false
}
