package wcsp

import (
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add("\ufeff1 1 1 1 9223372036854775807\r\n1 1 0 -1 x")
	f.Fuzz(func(t *testing.T, text string) {
		problem, err := Read("a.wcsp", strings.NewReader(text))
		if err == nil && problem.Err() != nil {
			t.Fatalf("accepted a faulty problem: %v", problem.Err())
		}
		if err != nil && (!strings.HasPrefix(err.Error(), "a.wcsp:") || strings.Contains(err.Error(), "\n")) {
			t.Fatalf("%q is not one line that names the file", err)
		}
	})
}
