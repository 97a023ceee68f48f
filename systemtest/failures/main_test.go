// Package failures replays, one to a test, the failures that users of other lock
// services have had. Nodes are real processes unless a fault needs their sockets.
package failures

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"meshd/api"
	"meshd/testnet"
)

// testsAtOnce replaces the default of one for each core: these tests mostly sit a fault out.
const testsAtOnce = "6"

func TestMain(m *testing.M) {
	must(flag.Set("test.parallel", testsAtOnce)) // the command line is read later, and wins
	os.Exit(testnet.Main(m.Run))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func wantNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code api.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("want an error with code %s, got %v", code, err)
	}
}

// wantExit checks a command's exit code and that stderr holds every one of words. It returns stdout.
func wantExit(t *testing.T, result testnet.Result, code int, words ...string) string {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit code %d, got %v", code, result)
	}
	for _, word := range words {
		if !strings.Contains(result.Stderr, word) {
			t.Fatalf("want %q on stderr, got %v", word, result)
		}
	}
	return result.Stdout
}

func wantJSON[Value any](t *testing.T, result testnet.Result) (value Value) {
	t.Helper()
	wantNoError(t, json.Unmarshal([]byte(wantExit(t, result, 0)), &value))
	return value
}

// keepFaultUntil lets a fault last. It is never a way to wait for a result.
func keepFaultUntil(end time.Time) { time.Sleep(time.Until(end)) }

func keepFaultFor(duration time.Duration) { keepFaultUntil(time.Now().Add(duration)) }

// receive fails the test if nothing comes.
func receive[Value any](t *testing.T, what string, from <-chan Value) (value Value) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
