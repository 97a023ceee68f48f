package systemtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"meshd/testnet"
)

// background is a command that runs while the test goes on.
type background struct {
	t     *testing.T
	cmd   *exec.Cmd
	dir   string
	ended chan struct{}
}

func startBackground(t *testing.T, cmd *exec.Cmd) *background {
	t.Helper()
	b := &background{t: t, cmd: cmd, dir: t.TempDir(), ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = b.create("stdout"), b.create("stderr")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // its state says how it ended
		close(b.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-b.ended
	})
	return b
}

func (b *background) create(stream string) *os.File {
	file, err := os.Create(filepath.Join(b.dir, stream))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (b *background) read(stream string) string {
	text, err := os.ReadFile(filepath.Join(b.dir, stream))
	if err != nil {
		b.t.Fatal(err)
	}
	return string(text)
}

func (b *background) hasEnded() bool {
	select {
	case <-b.ended:
		return true
	default:
		return false
	}
}

// awaitOutput waits until the command has written text to "stdout" or "stderr".
func (b *background) awaitOutput(stream, text string) *background {
	b.t.Helper()
	testnet.Await(b.t, "the output "+text, func() bool { return b.hasEnded() || strings.Contains(b.read(stream), text) })
	if !strings.Contains(b.read(stream), text) {
		b.t.Fatalf("want %q on %s, got %v", text, stream, b.wait())
	}
	return b
}

func (b *background) stop(signal syscall.Signal) testnet.Result {
	b.t.Helper()
	if err := b.cmd.Process.Signal(signal); err != nil {
		b.t.Fatalf("%v: %v", err, b.wait())
	}
	return b.wait()
}

func (b *background) wait() testnet.Result {
	b.t.Helper()
	testnet.Await(b.t, "the end of meshd "+b.cmd.Args[1], b.hasEnded)
	return testnet.Result{Stdout: b.read("stdout"), Stderr: b.read("stderr"), Code: b.cmd.ProcessState.ExitCode()}
}

// withEnv adds to a command's environment; a later entry wins.
func withEnv(cmd *exec.Cmd, entries ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, entries...)
	return cmd
}

// processesNaming lists the running processes whose command line holds text.
func processesNaming(t *testing.T, text string) []string {
	t.Helper()
	var found []string
	for _, commandLine := range commandLines(t) {
		if strings.Contains(commandLine, text) {
			found = append(found, commandLine)
		}
	}
	return found
}

func commandLines(t *testing.T) []string {
	t.Helper()
	if runtime.GOOS == "darwin" {
		return strings.Split(wantSuccess(t, testnet.Run(t, exec.Command("ps", "-Awwo", "args"))), "\n")
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // the pattern is valid
	lines := make([]string, len(paths))
	for i, path := range paths {
		raw, _ := os.ReadFile(path) // it may have ended since
		lines[i] = strings.ReplaceAll(string(raw), "\x00", " ")
	}
	return lines
}
