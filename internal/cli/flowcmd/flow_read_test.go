package flowcmd

import (
	"errors"
	"maps"
	"os"
	"testing"

	"github.com/spf13/cobra"

	"meshd/internal/base/project"
)

func TestAFlowWithComputedLocksSaysWhereItsProjectBegins(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile(project.ConfigFile, []byte("project: acme/shop"), 0o600), os.Mkdir("src", 0o700),
		os.WriteFile("flow.yaml", []byte(`steps: {s: {needs: a, lock: './\(1)'}}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Chdir("src")
	request, _, err := readFlow(&cobra.Command{}, "../flow.yaml")
	if want := map[string]string{"./": "files/acme/shop/src/**", ":/": "files/acme/shop/**"}; err != nil || !maps.Equal(request.Paths, want) {
		t.Fatalf("got %v (%v), want %v", request.Paths, err, want)
	}
}
