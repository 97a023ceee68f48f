package solve

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"meshd/api"
	"meshd/internal/base/retry"
)

type outcome struct {
	api.AgreeResult
	err error
}

// join starts a party at a node.
func (m *mesh) join(ctx context.Context, node int, party string, parties int, text string, timeout time.Duration) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := m.services[node].Agree(ctx, api.AgreeRequest{Name: "plan", Party: party, Parties: parties, Text: text, TimeoutMillis: timeout.Milliseconds()})
		done <- outcome{result, err}
	}()
	return done
}

// agree has party pN give the Nth file, and returns their outcomes.
func (m *mesh) agree(ctx context.Context, files ...string) (all []outcome) {
	var pending []<-chan outcome
	for i, text := range files {
		pending = append(pending, m.join(ctx, i%len(m.services), fmt.Sprint("p", i), len(files), text, time.Minute))
	}
	for _, done := range pending {
		all = append(all, <-done)
	}
	return all
}

func (m *mesh) awaitHeard(t *testing.T, method string, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for m.traffic.count(method) < count {
		if retry.Sleep(ctx, time.Millisecond, nil) != nil {
			t.Fatalf("fewer than %d of %q", count, method)
		}
	}
}

func (o outcome) failsWith(t *testing.T, code api.Code, words ...string) {
	t.Helper()
	if o.err == nil || api.CodeOf(o.err) != code || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(o.err.Error(), word) }) {
		t.Errorf("got %v (%v), want %s with %q", o.err, o.Assignment, code, words)
	}
}

const (
	owner = "{objective: min, domains: {hours: {values: [9, 10, 11]}}, variables: {meeting: {domain: hours, cost_function: meeting / 4}}}"
	user  = "{objective: min, constraints: {late: {type: intention, function: 11 - meeting}}}"
)

func TestNoFileOrTablePassesBetweenNodes(t *testing.T) {
	m := newMesh(t, 4)
	got := m.agree(t.Context(), `
objective: min
domains: {hours: {values: [nine, ten, eleven]}, private_errands: {values: [chemist, solicitor]}}
variables: {meeting: {domain: hours}, private_errand: {domain: private_errands}}
constraints:
  private_clash: {type: extensional, variables: [meeting, private_errand], values: {710000001: nine chemist, 720000002: ten solicitor}, default: 730000003}`, `
objective: min
constraints:
  private_calendar: {type: extensional, variables: meeting, values: {840000004: nine, 810000005: ten, 860000006: eleven}}`, `
objective: min
domains: {rooms: {values: [attic, cellar]}}
variables: {room: {domain: rooms}}
constraints:
  private_booking: {type: intention, function: "910000007 if (meeting, room) == ('ten', 'cellar') else 920000008"}`, `
objective: min
constraints:
  private_stairs: {type: extensional, variables: [room, meeting], values: {610000009: cellar ten}, default: 620000010}`)
	for i, want := range []string{"map[meeting:ten private_errand:solicitor]", "map[]", "map[room:cellar]", "map[]"} {
		if o := got[i]; o.err != nil || o.Status != api.SolveOptimal || o.Cost != "3050000023" || fmt.Sprint(texts(o.Assignment)) != want {
			t.Errorf("party %d: %+v, want %s", i, o, want)
		}
	}
	traffic := m.traffic.all()
	if !bytes.Contains(traffic, []byte("eleven")) {
		t.Error("the shared domain is not in the traffic, so that is not being read")
	}
	secrets := [][]byte{[]byte("private"), []byte("chemist"), []byte("solicitor"), []byte("objective")}
	for _, cost := range []int64{710000001, 720000002, 730000003, 840000004, 810000005, 860000006, 910000007, 920000008, 610000009, 620000010} {
		secrets = append(secrets, []byte(strconv.FormatInt(cost, 10)), binary.AppendVarint(nil, cost), binary.AppendUvarint(nil, uint64(cost)),
			binary.BigEndian.AppendUint32(nil, uint32(cost)), binary.LittleEndian.AppendUint32(nil, uint32(cost)),
			binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(cost))), binary.LittleEndian.AppendUint64(nil, math.Float64bits(float64(cost))))
	}
	for _, secret := range secrets {
		if bytes.Contains(traffic, secret) {
			t.Errorf("%q has passed between nodes", secret)
		}
	}
}

func texts(values map[string]api.Value) map[string]string {
	plain := map[string]string{}
	for name, value := range values {
		plain[name] = value.Text
	}
	return plain
}

func TestPartiesShareUnitsAndSense(t *testing.T) {
	m := newMesh(t, 2)
	for objective, want := range map[string]string{"min": "2.75", "max": "4.25"} {
		for _, o := range m.agree(t.Context(), strings.Replace(owner, "min", objective, 1), strings.Replace(user, "min", objective, 1)) {
			if o.err != nil || o.Cost.String() != want || o.Status != api.SolveOptimal {
				t.Errorf("%s: %+v, want %s", objective, o, want)
			}
		}
	}
}

func TestFilesThatDoNotFitAreNamedToAll(t *testing.T) {
	m := newMesh(t, 3)
	for _, c := range []struct{ file, toOwner, toSelf string }{
		{"{objective: min, domains: {hours: {values: [9, 10]}}, constraints: {c: {type: intention, function: meeting}}}",
			`party "p1" disagrees with "p0" about the domain of "meeting"`, "where it has 9, 10, 11"},
		{"{objective: min, constraints: {c: {type: extensional, variables: meeting, values: {1: 12}, default: 0}}}",
			`party "p1" disagrees with "p0" about the domain of "meeting"`, `"12" is not in the domain`},
		{owner, `"p0" and "p1" both declare "meeting"`, "both declare"},
		{strings.Replace(user, "min", "max", 1), `min for party "p0", and max for "p1"`, "objective"},
		{strings.Replace(user, "meeting", "meting", 1), `no party declares what "p1" uses: a variable`, `uses: "meting"`},
		{strings.Replace(user, "11 - meeting", "7 / (meeting - 10)", 1), `party "p1" has a mistake in its file`, "division by zero"},
	} {
		got := m.agree(t.Context(), owner, c.file, user)
		got[0].failsWith(t, api.CodeInvalid, c.toOwner)
		got[1].failsWith(t, api.CodeInvalid, c.toSelf)
		got[2].failsWith(t, api.CodeInvalid, `"p1"`)
	}
}

// away is a node other than the host, so that its calls are seen in the traffic.
func (m *mesh) away(nth int) int {
	host := slices.IndexFunc(m.members, func(member api.Member) bool { return member.ID == string(hostOf(m.members, "plan")) })
	return (host + 1 + nth) % len(m.members)
}

func TestThoseWhoWaitAreToldWhoIsMissing(t *testing.T) {
	m := newMesh(t, 3)
	alone := <-m.join(t.Context(), 0, "bob", 3, user, time.Millisecond)
	alone.failsWith(t, api.CodeBusy, `only 1 of 3 parties are here (bob); missing is whoever owns "meeting"`)
	if problem, is := errors.AsType[*api.Error](alone.err); !is || !problem.PartiesMissing {
		t.Errorf("%#v does not say that parties are missing", alone.err)
	}

	ctx, leave := context.WithCancel(t.Context())
	first := m.join(ctx, m.away(0), "ann", 3, owner, time.Minute)
	for refused := (outcome{}); api.CodeOf(refused.err) != api.CodeInvalid; { // until ann is there
		refused = <-m.join(t.Context(), 1, "bob", 4, user, time.Millisecond)
		if len(first) > 0 { // it was she who came second
			<-first
			first = m.join(ctx, m.away(0), "ann", 3, owner, time.Minute)
		}
	}
	(<-m.join(t.Context(), 1, "bob", 4, user, time.Minute)).failsWith(t, api.CodeInvalid, `party "ann" is waiting there for 3 parties in all, not 4`)
	(<-m.join(t.Context(), 1, "ann", 3, user, time.Minute)).failsWith(t, api.CodeInvalid, `a party named "ann" is waiting there already`)
	(<-m.join(t.Context(), 1, "bob", 3, user, time.Millisecond)).failsWith(t, api.CodeBusy, "only 2 of 3 parties are here (ann, bob)")
	(<-m.join(t.Context(), 1, "cy", 3, user, time.Millisecond)).failsWith(t, api.CodeBusy, "bob came and left")
	leave()
	<-first
}

// tangle is one party's third of a clique that no search can settle.
func tangle(party int) string {
	text := "objective: min\ndomains: {d: {values: [1 .. 6]}}\nvariables:\n"
	constraints := "constraints:\n"
	for v := party; v < 30; v += 3 {
		text += fmt.Sprintf("  v%d: {domain: d}\n", v)
		for other := range v {
			constraints += fmt.Sprintf("  c%d_%d: {type: intention, function: 1 if v%[1]d == v%[2]d else 0}\n", v, other)
		}
	}
	return text + constraints
}

func TestAPartyThatIsLostMidwayIsNamed(t *testing.T) {
	for name, lose := range map[string]func(m *mesh, node int, leave func()){
		"its command": func(_ *mesh, _ int, leave func()) { leave() },
		"its node":    func(m *mesh, node int, _ func()) { m.transports[node].Close() },
	} {
		for victim := range 3 { // one of which is at the host
			m := newMesh(t, 3)
			ctx, leave := context.WithCancel(t.Context())
			var others []<-chan outcome
			for party := range 3 {
				if party == victim {
					m.join(ctx, party, "victim", 3, tangle(party), time.Hour)
				} else {
					others = append(others, m.join(t.Context(), party, fmt.Sprint("p", party), 3, tangle(party), time.Hour))
				}
			}
			m.awaitHeard(t, methodToSeat, 100)
			lose(m, victim, leave)
			for _, done := range others {
				t.Run(name, func(t *testing.T) { (<-done).failsWith(t, api.CodeFailed, `party "victim"`) })
			}
			leave()
		}
	}
}

// split deals a file's variables and its constraints to parties, each in turn.
func split(t *testing.T, text []byte, parties int) []string {
	t.Helper()
	var file map[string]yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	files := make([]string, parties)
	for party := range files {
		own := maps.Clone(file)
		for _, key := range []string{"variables", "constraints"} {
			dealt := yaml.Node{Kind: yaml.MappingNode}
			for at := 2 * party; at < len(file[key].Content); at += 2 * parties {
				dealt.Content = append(dealt.Content, file[key].Content[at:at+2]...)
			}
			own[key] = dealt
		}
		encoded, err := yaml.Marshal(own)
		if err != nil {
			t.Fatal(err)
		}
		files[party] = string(encoded)
	}
	return files
}

func TestThePublicFilesReachTheirOptimaAmongParties(t *testing.T) {
	const data = "../../../shared/data"
	optima, err := os.ReadFile(filepath.Join(data, "optima.tsv"))
	if err != nil {
		t.Skip("the public files are not here")
	}
	m := newMesh(t, 3)
	for _, row := range regexp.MustCompile(`(?m)^(pydcop/\S+)\t\w+\t-\t(-?[\d.]+)\t`).FindAllStringSubmatch(string(optima), -1) {
		text, err := os.ReadFile(filepath.Join(data, row[1]))
		if err != nil {
			t.Fatal(err)
		}
		if len(text) > 100_000 && !*thorough { // it is searched and not proved, which takes seconds
			continue
		}
		for _, o := range m.agree(t.Context(), split(t, text, 3)...) {
			if t.Logf("%s: %s by %s in %v s", row[1], o.Status, o.Algorithm, o.Seconds); o.err != nil || o.Cost.String() != row[2] {
				t.Errorf("%s: %s (%v), want %s", row[1], o.Cost, o.err, row[2])
			}
		}
	}
}

var thorough = flag.Bool("thorough", false, "also agree on the largest public file")
