package hostport

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	got, err := Parse([]string{" a:1 ", "", "build-box", "http://127.0.0.1:9/", ":8", "[::1]:7"})
	if want := []string{"a:1", "build-box:7400", "127.0.0.1:9", "127.0.0.1:8", "[::1]:7"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, bad := range []string{"7400", "a:0", "a:70000", "a:b", "a:1/v1", "two words"} {
		if got, err := Parse([]string{bad}); err == nil {
			t.Errorf("%q passed as %q", bad, got)
		}
	}
}
