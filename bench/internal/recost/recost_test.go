package recost

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	triangle = "c one edge is given twice\np edge 3 4\ne 1 2\ne 2 1\ne 2 3\ne 1 3\n"
	twoJobs  = "2 2\n1 2\n10 20\n3 3\n1 1\n5 2\n"
	// A constant, a shared table, its reuse on a reversed scope, and a forbidden value.
	sharedTables = `shared 3 2 4 9007199254741000
2 2 2
0 1 0
-2 0 1 2 2
0 1 0
1 1 9007199254740990
2 2 1 0 -1
1 0 0 1
1 9007199254741000
`
	lamps = `
objective: max
domains:
  level: {values: [1 .. 3]}
  colour: {values: [R, G]}
variables:
  x: {domain: level, cost_function: x * 0.1}
  c: {domain: colour}
constraints:
  half: {type: intention, function: round(x / 2 + 1)}
  body:
    type: intention
    function: |
      if c == 'G' and x == 3:
          return -float('inf')
      return 0
  pair: {type: extensional, variables: [c, x], default: 1, values: {-2.5: R 1 | R 3, 7: G 3}}
  single: {type: extensional, variables: c, values: {0: R, 0.25: G}}
`
)

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

func parse(t *testing.T, format, text string) Problem {
	t.Helper()
	if format == "pydcop" {
		need(t, "python3")
	}
	problem, err := Parse(format, text, 2)
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

func TestScores(t *testing.T) {
	for _, c := range []struct{ format, text, values, want string }{
		{"dimacs", triangle, "1=0 2=0 3=1", "1"},
		{"dimacs", triangle, "1=1 2=1 3=1", "3"},
		{"dimacs", triangle, "1=0 2=2 3=1", `variable 2 has "2", not a value below 2`},
		{"dimacs", triangle, "1=0 2=1", "2 values for 3 variables"},
		{"gap", twoJobs, "0=1 1=0", "12"},
		{"gap", twoJobs, "0=1 1=1", "30"},
		{"gap", twoJobs, "0=0 1=0", "infeasible"},
		{"wcsp", sharedTables, "0=0 1=0 2=0", "5"},
		{"wcsp", sharedTables, "0=0 1=1 2=0", "1"},
		{"wcsp", sharedTables, "0=0 1=1 2=1", "9007199254740991"},
		{"wcsp", sharedTables, "0=1 1=0 2=0", "infeasible"},
		{"wcsp", "total 1 1 2 10\n1\n1 0 5 0\n1 0 5 0\n", "0=0", "infeasible"},
		{"pydcop", lamps, "x=3 c=R", "-0.2"}, // round(2.5) is 2
		{"pydcop", lamps, "x=2 c=G", "3.45"},
		{"pydcop", lamps, "x=3 c=G", "infeasible"},
		{"pydcop", lamps, "x=4 c=G", `variable x has "4", which is not in its domain`},
	} {
		t.Run(c.format+" "+c.values, func(t *testing.T) {
			assignment := Assignment{}
			for pair := range strings.FieldsSeq(c.values) {
				name, value, _ := strings.Cut(pair, "=")
				assignment[name] = value
			}
			score, err := parse(t, c.format, c.text).Score(assignment)
			got := score.String()
			if err != nil {
				got = err.Error()
			}
			if got != c.want || score.Equals(c.want) != score.Feasible() {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestIntegerCostsAreComparedExactly(t *testing.T) {
	if exactly(1<<53 + 1).Equals("9007199254740992") {
		t.Error("costs that round to one float are taken as equal")
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"dimacs", "p edge 2 1\ne 1 3\n", "no such vertex"},
		{"gap", "2 2\n1 2 3\n", "ends early"},
		{"gap", twoJobs + "7", "follows the end"},
		{"wcsp", "g 2 2 1 9\n2 2\n2 0 1 -1 salldiff var 9\n", "salldiff"},
		{"wcsp", "g 2 2 1 9\n2 2\n2 0 1 0 -1\n", "no shared table 1"},
		{"pydcop", "constraints: {c: {type: intention, source: f.py}}", "external Python"},
	} {
		if _, err := Parse(c.format, c.text, 2); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestToulbar2FindsTheOptimumOfEachConversion(t *testing.T) {
	need(t, "toulbar2")
	for _, c := range []struct{ format, text, want string }{
		{"dimacs", triangle, "1"},
		{"wcsp", "w 2 2 2 9\n2 2\n1 0 3 1\n1 2\n2 0 1 1 1\n1 0 0\n", "2"},
		{"gap", twoJobs, "12"},
		{"pydcop", lamps, "3.45"},
	} {
		t.Run(c.format, func(t *testing.T) {
			if got, err := Toulbar2(t.Context(), parse(t, c.format, c.text), time.Minute); err != nil || !got.Equals(c.want) {
				t.Errorf("got %v and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestAHugeExpressionIsNotConverted(t *testing.T) {
	const wide = `
domains: {d: {values: [1 .. 200]}}
variables: {x: {domain: d}, y: {domain: d}, z: {domain: d}}
constraints: {c: {type: intention, function: x + y + z}}`
	if _, err := parse(t, "pydcop", wide).WCSP(); !errors.Is(err, ErrNoWCSP) {
		t.Errorf("got %v", err)
	}
}
