package dmutex

import (
	"slices"
	"strings"
	"unicode/utf8"

	"meshd/api"
	"meshd/internal/limits"
)

// CleanNames checks a request's names and returns them sorted, each once, with
// doubled and trailing slashes dropped so that one path has one spelling.
func CleanNames(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, api.Errorf(api.CodeInvalid, "a lock needs at least one name")
	}
	if len(names) > limits.NamesPerLock {
		return nil, api.Errorf(api.CodeInvalid, "%d names are over the limit of %d for one lock", len(names), limits.NamesPerLock)
	}
	cleaned := make([]string, len(names))
	for i, name := range names {
		if len(name) > limits.NameBytes {
			return nil, api.Errorf(api.CodeInvalid, "lock name %.40q... has %d bytes; the limit is %d", name, len(name), limits.NameBytes)
		}
		if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return nil, api.Errorf(api.CodeInvalid, "lock name %q is not text; use UTF-8 without NUL", name)
		}
		cleaned[i] = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '/' }), "/")
		if cleaned[i] == "" {
			return nil, api.Errorf(api.CodeInvalid, "lock name %q is empty; use a path such as deploy/prod", name)
		}
	}
	slices.Sort(cleaned)
	return slices.Compact(cleaned), nil
}

func isClean(names []string) bool {
	cleaned, err := CleanNames(names)
	return err == nil && slices.Equal(cleaned, names)
}
