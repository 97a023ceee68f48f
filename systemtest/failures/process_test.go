package failures

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"meshd/testnet"
)

// process is a command that runs in a folder and a session of its own while the test goes on.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{}
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	if cmd.Dir == "" {
		cmd.Dir = t.TempDir()
	}
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p.create("stdout"), p.create("stderr")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	wantNoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // its state says how it ended
		close(p.ended)
	}()
	t.Cleanup(func() {
		if !p.hasEnded() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // a shell's child goes too
		}
		<-p.ended
		if t.Failed() {
			t.Logf("stderr of %v:\n%s", cmd.Process.Pid, p.read("stderr"))
		}
	})
	return p
}

func (p *process) path(name string) string { return filepath.Join(p.cmd.Dir, name) }

func (p *process) create(name string) *os.File {
	file, err := os.Create(p.path(name))
	wantNoError(p.t, err)
	p.t.Cleanup(func() { _ = file.Close() })
	return file
}

// read returns "" for a file that is not there.
func (p *process) read(name string) string {
	text, _ := os.ReadFile(p.path(name))
	return string(text)
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) awaitWritten(name string) {
	p.t.Helper()
	testnet.Await(p.t, "something in "+name, func() bool { return p.hasEnded() || p.read(name) != "" })
	if p.read(name) == "" {
		p.t.Fatalf("it ended with nothing in %s: %v", name, p.wait())
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	wantNoError(p.t, p.cmd.Process.Signal(signal))
}

func (p *process) wait() testnet.Result {
	p.t.Helper()
	receive(p.t, "a command's end", p.ended)
	return testnet.Result{Stdout: p.read("stdout"), Stderr: p.read("stderr"), Code: p.cmd.ProcessState.ExitCode()}
}

// stubbornWork, its child and its grandchild ignore SIGTERM and hold the FIFO
// "alive" open. They end well once the file "finish" exists.
const stubbornWork = `exec 9>alive
trap '' TERM
( (echo "$MESHD_FENCE" >fence; while [ -e alive ] && [ ! -e finish ]; do sleep 1; done) & wait ) &
wait`

// holder is a `meshd lock` that runs stubbornWork.
type holder struct {
	*process

	alive int // the reading end of the FIFO
}

func startHolder(t *testing.T, command func(args ...string) *exec.Cmd, lockArgs ...string) holder {
	t.Helper()
	cmd := command(append(append([]string{"lock"}, lockArgs...), "--", "sh", "-c", stubbornWork)...)
	cmd.Dir = t.TempDir()
	fifo := filepath.Join(cmd.Dir, "alive")
	wantNoError(t, syscall.Mkfifo(fifo, 0o600))
	alive, err := syscall.Open(fifo, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	wantNoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(alive) })
	h := holder{startProcess(t, cmd), alive}
	h.awaitWritten("fence")
	if !h.workRuns() {
		t.Fatal("the FIFO does not show the running command")
	}
	return h
}

// workRuns is exact: a FIFO reads as ended only once no process has it open.
func (h holder) workRuns() bool {
	_, err := syscall.Read(h.alive, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}
