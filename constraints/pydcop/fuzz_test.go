package pydcop

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, text string) {
	file, err := read("a.yaml", strings.NewReader(text), 100*time.Millisecond)
	if err == nil && file.Problem.Err() != nil {
		t.Fatalf("accepted a faulty problem: %v", file.Problem.Err())
	}
	if err != nil && !strings.HasPrefix(err.Error(), "a.yaml:") {
		t.Fatalf("%q does not name the file", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(header + "  c: {type: intention, function: x ** y, partial: {y: 2}}")
	f.Add(header + "  c: {type: extensional, variables: [x, lit], default: .inf, values: {-0.5: 1 True | 2 'true'}}")
	f.Fuzz(check)
}

func FuzzFunction(f *testing.F) {
	f.Add("round(sum(i ** -x for i in range(1, y) if 0 < i <= 2), 1) if lit else {1: 2.5}.get(x, [x, y][1:][0])")
	f.Add("from math import sqrt\nt = 0\nfor a, b in zip([x], 'a'):\n  t += sqrt(a) // 2\nreturn max(t, y, key=lambda v: -v)")
	f.Fuzz(func(t *testing.T, source string) {
		check(t, header+"  c: {type: intention, function: "+strconv.Quote(source)+"}")
	})
}
