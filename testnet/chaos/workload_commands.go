package chaos

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"meshd/api"
)

func init() {
	workloads["commands"] = func(s *stage) workload {
		c := &commandsWorkload{history: history[lockOp]{stage: s}}
		if s.config.schedule.host == processes {
			c.template = s.mesh.Command("lock", "command", "--ttl", commandTTL.String(), "--", "sh", "-c", "echo $MESHD_FENCE; exec cat")
		}
		return c
	}
}

const (
	commandTTL = 3 * time.Second
	// echoPatience ends the wait for a dead command whose frozen parent keeps its pipes open.
	echoPatience = time.Second
)

// commandsWorkload runs real `meshd lock` processes. Their command echoes its
// input, so the resource can tell for certain that it still runs.
type commandsWorkload struct {
	history[lockOp]

	template *exec.Cmd // nil for a mesh in one process, whose faults they would not meet
	resource resource
}

func (c *commandsWorkload) workers() int {
	if c.template == nil {
		return 0
	}
	return 2
}

func (c *commandsWorkload) round(ctx context.Context, w *worker) bool {
	return c.record(w, lockOp{Kind: callAcquire, Owner: w.name, Name: "command"}, func(op *lockOp) error {
		running, err := c.start(ctx)
		if err != nil {
			return err
		}
		if _, err := fmt.Fscanln(running.output, &op.Fence); err == nil && c.resource.enter(visitor{fence: op.Fence, live: running.echoes}) {
			c.hold(ctx, running, between(w.random, 300*time.Millisecond, 1500*time.Millisecond))
		}
		return running.finish()
	}).Outcome == done
}

// hold offers the process to faults meanwhile.
func (c *commandsWorkload) hold(ctx context.Context, running *command, duration time.Duration) {
	select {
	case c.stage.commands <- running:
		select {
		case <-running.resumed:
		case <-ctx.Done():
		}
	case <-time.After(duration):
	}
}

func (c *commandsWorkload) check() error {
	for _, e := range c.events {
		if e.Outcome != done && e.Outcome != unknown && e.Outcome != gone {
			return errors.Join(c.resource.violation, fmt.Errorf("meshd lock: %s", e.Error))
		}
	}
	return c.resource.violation
}

// command is a running `meshd lock`.
type command struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	output        *bufio.Reader
	stderr        strings.Builder
	resumed       chan struct{}
	resume        func()
}

func (c *commandsWorkload) start(ctx context.Context) (*command, error) {
	input, stdin, inErr := os.Pipe()
	stdout, output, outErr := os.Pipe()
	defer closeAll(input, output)
	r := &command{stdin: stdin, stdout: stdout, output: bufio.NewReader(stdout), resumed: make(chan struct{})}
	r.resume = sync.OnceFunc(func() { close(r.resumed) })
	r.cmd = exec.CommandContext(ctx, c.template.Path, c.template.Args[1:]...)
	r.cmd.Env = append(slices.Clone(c.template.Env), "MESHD_ADDR="+strings.Join(*c.stage.addrs.Load(), ","))
	r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr, r.cmd.WaitDelay = input, output, &r.stderr, c.template.WaitDelay
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		closeAll(stdin, stdout)
		return nil, err
	}
	return r, nil
}

func (c *command) echoes() bool {
	if _, err := c.stdin.WriteString("\n"); err != nil || c.stdout.SetReadDeadline(time.Now().Add(echoPatience)) != nil {
		return false
	}
	_, err := c.output.ReadByte()
	return err == nil
}

func (c *command) signal(signal syscall.Signal) (delivered bool) {
	return c.cmd.Process.Signal(signal) == nil
}

// finish lets the command end, and turns the exit code back into an error.
func (c *command) finish() error {
	closeAll(c.stdin)
	defer closeAll(c.stdout)
	err := c.cmd.Wait()
	code := api.CodeFailed
	switch c.cmd.ProcessState.ExitCode() {
	case 0:
		return nil
	case -1, api.CodeUnavailable.ExitCode():
		code = api.CodeUnavailable
	case api.CodeLost.ExitCode():
		code = api.CodeLost
	}
	return api.Errorf(code, "%v: %s", err, &c.stderr)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // a pipe has nothing to flush
	}
}
