package dmutex

import (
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
			s := &script{t: t, table: New(Counters{}), leases: map[string]api.LeaseID{}, owners: map[api.LeaseID]string{}, last: map[string]RequestID{}}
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
	owners   map[api.LeaseID]string
	last     map[string]RequestID // each owner's latest request
	requests byte
	lastErr  error
}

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
	causes := map[Cause]string{Granted: "granted", Released: "released", Expired: "expired", Cancelled: "cancelled", TimedOut: "timed out"}
	for _, change := range s.table.TakeChanges() {
		said := s.owners[change.Request.Want.Lease] + " " + causes[change.Cause]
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
	var err error
	switch verb {
	case "leases":
		for _, owner := range args {
			s.leases[owner], err = s.table.NewLease(owner, duration(options["ttl"]), s.leases[options["parent"]], 0)
			s.owners[s.leases[owner]] = owner
		}
	case "acquire":
		s.requests++
		s.last[args[0]] = RequestID{s.requests}
		names, _ := CleanNames(args[1:])
		want := Want{Lease: s.leases[args[0]], Names: names, Reason: options["reason"]}
		var request *Request
		if request, err = s.table.Acquire(RequestID{s.requests}, want, duration(options["wait"])); err == nil && !request.Held() {
			return "queued"
		}
	case "release":
		fence, _ := strconv.Atoi(args[1])
		err = s.table.Release(s.leases[args[0]], api.Fence(fence))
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
