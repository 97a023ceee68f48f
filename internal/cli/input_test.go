package cli

import (
	"errors"
	"strings"
	"testing"

	"meshd/api"
)

func TestStdinIsReadOnlyOnce(t *testing.T) {
	t.Setenv("MESHD_SECRET", "0123456789abcdef")
	for _, line := range []string{"flow run - -", "answer q1 - --correction -", "place - --from -"} {
		root := NewRootCommand()
		root.SetArgs(append(strings.Fields(line), "--addr", "127.0.0.1:1"))
		root.SetIn(strings.NewReader("steps: {s: {}}"))
		if err := root.Execute(); !errors.Is(err, api.CodeInvalid) || !strings.HasSuffix(err.Error(), "cannot both be stdin") {
			t.Errorf("meshd %s: got %v", line, err)
		}
	}
}
