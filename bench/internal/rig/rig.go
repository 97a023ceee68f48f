// Package rig is what the benchmarks share: real nodes outside a test, answers
// checked against their files, and Markdown tables.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"meshd/testnet"
)

// Main runs a benchmark and returns its exit code. Ctrl-C ends the context.
// meshd is built from the module that holds the current folder.
func Main(benchmark func(context.Context) error) int {
	return testnet.Main(func() int {
		// A closed output must not leave nodes behind. Sockets raise the signal too, so it ends nothing.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := benchmark(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			return 1
		}
		return 0
	})
}

// WithMesh gives use a new mesh of processes, and stops them afterwards.
func WithMesh(size int, use func(*testnet.Mesh) error) error {
	return Within(func(t testnet.T) error { return use(testnet.Processes(t, size)) })
}

// Within lets use call testnet, and cleans up afterwards.
func Within(use func(testnet.T) error) (err error) {
	s := new(scope)
	s.attempt(func() { err = use(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.attempt(cleanup)
	}
	if err != nil {
		return err
	}
	return s.fatal
}

// scope is a testnet.T for one goroutine at a time.
type scope struct {
	cleanups []func()
	fatal    error
}

func (*scope) Helper()            {}
func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }
func (s *scope) Failed() bool     { return s.fatal != nil }

func (*scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Fatalf(format string, args ...any) {
	if s.fatal == nil {
		s.fatal = fmt.Errorf(format, args...)
	}
	runtime.Goexit()
}

// attempt runs f to its end or its Fatalf.
func (*scope) attempt(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}
