package dmutex

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"meshd/api"
)

// TestScripts runs testdata/*.txt. A line is `command -> what must come of it`.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := &script{t: t, table: New(Counters{}), leases: map[string]api.LeaseID{}, last: map[string]RequestID{}}
			for number, line := range strings.Split(string(text), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				command, want, _ := strings.Cut(line, "->")
				if got := s.run(strings.Fields(command)); got != strings.TrimSpace(want) {
					t.Fatalf("%s:%d: %s\n got: %s", path, number+1, line, got)
				}
			}
		})
	}
}

type script struct {
	t        *testing.T
	table    *Table
	leases   map[string]api.LeaseID
	last     map[string]RequestID // each owner's latest request
	requests byte
	lastErr  error
}

// lease is an agent's unless the script has started one of that name.
func (s *script) lease(owner string) api.LeaseID { return cmp.Or(s.leases[owner], AgentLease(owner)) }

func (s *script) run(words []string) string {
	var args []string
	options := map[string]string{}
	for _, word := range words[1:] {
		if key, value, isOption := strings.Cut(word, "="); isOption {
			options[key] = value
		} else {
			args = append(args, word)
		}
	}
	var report []string
	if said := s.perform(words[0], args, options); said != "" {
		report = append(report, said)
	}
	causes := map[Cause]string{
		Granted: "granted", Released: "released", Expired: "expired", Cancelled: "cancelled", TimedOut: "timed out",
		Superseded: "superseded", Broken: "broken",
	}
	for _, change := range s.table.TakeChanges() {
		if change.Lease != nil || causes[change.Cause] == "" {
			continue // the command's own answer says it
		}
		said := change.Lock.Owner + " " + causes[change.Cause]
		if change.Cause == Granted {
			said += fmt.Sprint(" ", change.Request.Fence)
		}
		if change.Err != nil {
			s.lastErr = change.Err
		}
		report = append(report, said)
	}
	return strings.Join(report, ", ")
}

func (s *script) perform(verb string, args []string, options map[string]string) string {
	duration := func(text string) time.Duration { d, _ := time.ParseDuration(text); return d }
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
	var err error
	switch verb {
	case "leases":
		for _, owner := range args {
			s.leases[owner], err = s.table.NewLease(owner, duration(options["ttl"]), s.leases[options["parent"]], 0)
		}
	case "acquire", "claim":
		s.requests++
		s.last[args[0]] = RequestID{s.requests}
		names, _ := CleanNames(args[1:])
		want := Want{
			Lease: s.lease(args[0]), Names: names, Reason: options["reason"],
			Shared: options["mode"] == "shared", Slots: number(options["slots"]), Priority: number(options["priority"]),
		}
		if verb == "claim" {
			want.Claim = &Claim{Idle: duration(options["ttl"]), Keeper: s.leases[options["keeper"]]}
		}
		var request *Request
		if request, err = s.table.Acquire(RequestID{s.requests}, want, duration(options["wait"])); err == nil && !request.Held() {
			return "queued"
		}
	case "release":
		err = s.table.Release(s.leases[args[0]], api.Fence(number(args[1])))
	case "unclaim":
		_, err = s.table.Unclaim(s.lease(args[0]), args[1:])
	case "break":
		s.table.Break(args, "a person")
	case "rules":
		var rules Rules
		rules, err = CleanRules(api.Rules{Owners: options, Ranks: args})
		s.table.SetRules(rules)
	case "renew":
		_, err = s.table.Renew(s.leases[args[0]])
	case "end":
		err = s.table.EndLease(s.leases[args[0]])
	case "cancel":
		s.table.Cancel(s.table.Find(s.last[args[0]]))
	case "keep":
		s.table.KeepWaiting(s.table.Find(s.last[args[0]]), duration(options["wait"]))
	case "at":
		s.table.Advance(Now{Elapsed: duration(args[0]), UnixMilli: duration(args[0]).Milliseconds()})
	case "why":
		return s.lastErr.Error()
	case "locks":
		var listed []string
		for _, lock := range s.table.Locks() {
			listed = append(listed, fmt.Sprintf("%s has %s for %d", lock.Owner, strings.Join(lock.Names, "+"), lock.Waiters))
		}
		return strings.Join(listed, ", ")
	default:
		s.t.Fatalf("unknown command %q", verb)
	}
	if err != nil {
		s.lastErr = err
		return string(api.CodeOf(err))
	}
	return ""
}
