package systemtest

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"meshd/testnet"
)

// interruptAtFirstProgress sends SIGINT once the progress line shows, and returns stdout.
func interruptAtFirstProgress(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	screen, terminal, err := pty.Open()
	check(t, err)
	defer func() { _ = screen.Close() }()
	var stdout strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, terminal
	check(t, errors.Join(cmd.Start(), terminal.Close()))
	if line, err := bufio.NewReader(screen).ReadString(')'); !strings.Contains(line, "best so far") {
		t.Fatalf("no progress line in %q: %v", line, err)
	}
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	return stdout.String()
}

func plotText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	var svg struct {
		Texts []string `xml:"text"`
	}
	check(t, xml.Unmarshal(data, &svg))
	return strings.Join(svg.Texts, "\n")
}

func TestPlot(t *testing.T) {
	mesh := testnet.Processes(t, 1)
	plot := filepath.Join(t.TempDir(), "cost.svg")
	endless := []string{"solve", writeProblem(t, "g.col", clique(24)), "--colors=4", "--timeout=1h"}

	t.Run("a bad path is refused before the search", func(t *testing.T) {
		wantRefusal(t, mesh.Run(append(endless, "--plot", filepath.Join(plot, "in.svg"))...), 2, "--plot", "no such file")
		wantRefusal(t, mesh.Run(append(endless, "--plot", endless[1])...), 2, ".svg")
	})

	t.Run("a refused problem leaves no file", func(t *testing.T) {
		wantRefusal(t, mesh.Run("solve", endless[1], "--plot", plot), 2, "--colors")
		if _, err := os.Stat(plot); err == nil {
			t.Error("the file was made")
		}
	})

	t.Run("after Ctrl-C", func(t *testing.T) {
		interruptAtFirstProgress(t, mesh.Command(append(endless, "--plot", plot)...))
		wantWords(t, plotText(t, plot), "g.col", "feasible: cost", "seconds")
	})

	t.Run("of a solve that ends at once", func(t *testing.T) {
		wantSuccess(t, mesh.Run("place", writeProblem(t, "<a&b>.yaml", twoPairs), "--local", "--plot", plot))
		wantWords(t, plotText(t, plot), "<a&b>.yaml", "optimal: cost 4")
	})

	t.Run("of an impossible placement", func(t *testing.T) {
		if result := mesh.Run("place", writeProblem(t, "p.yaml", "tasks: {t: {needs: [gpu]}}"), "--plot", plot); result.Code != 1 {
			t.Error(result)
		}
		wantWords(t, plotText(t, plot), "infeasible", "breaks a hard constraint")
	})
}
