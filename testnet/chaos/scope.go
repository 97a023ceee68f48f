package chaos

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// scope is a run's testnet.T, and the clock of its histories.
type scope struct {
	began time.Time

	mu       sync.Mutex
	cleanups []func()
	lines    []string
	failures []error
}

// shownFailures keeps one cause with many symptoms readable.
const shownFailures = 10

func (s *scope) now() time.Duration { return time.Since(s.began) }

func (*scope) Helper() {}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) Failed() bool { return s.err() != nil }

func (s *scope) Logf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, fmt.Sprintf("%s %8.3fs %s\n", time.Now().Format("15:04:05.000"), s.now().Seconds(), fmt.Sprintf(format, args...)))
}

// Fatalf ends the attempt that calls it.
func (s *scope) Fatalf(format string, args ...any) {
	s.fail(fmt.Errorf(format, args...))
	runtime.Goexit()
}

// fail notes err, unless it is nil, and lets the run go on.
func (s *scope) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && len(s.failures) < shownFailures {
		s.failures = append(s.failures, err)
	}
}

func (s *scope) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.failures...)
}

func (s *scope) diary() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "")
}

// attempt runs f to its end or its Fatalf.
func (s *scope) attempt(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}

func (s *scope) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.attempt(cleanup)
	}
}
