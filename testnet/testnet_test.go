package testnet_test

import (
	"net"
	"os"
	"testing"

	"meshd/testnet"
)

func TestMain(m *testing.M) { os.Exit(testnet.Main(m.Run)) }

func TestNodesComeBackAndNoneOutlivesItsTest(t *testing.T) {
	for name, start := range map[string]func(testnet.T, int, ...testnet.Option) *testnet.Mesh{
		"InProcess": testnet.InProcess, "Processes": testnet.Processes,
	} {
		var nodes []*testnet.Node
		t.Run(name, func(t *testing.T) {
			mesh := start(t, 3)
			nodes = mesh.Nodes
			old := mesh.Leader()
			id := old.Status().ID
			old.Kill()
			if mesh.Leader() == old {
				t.Error("a killed node leads")
			}
			old.Start()
			mesh.Settle()
			if again := old.Status().ID; again != id {
				t.Errorf("it came back as %s, not %s", again, id)
			}
		})
		for _, node := range nodes {
			if _, err := os.Stat(node.DataDir()); err == nil || node.Running() {
				t.Errorf("%s: %s or its data is still there", name, node.Name())
			}
		}
	}
}

func TestAFrozenLeaderIsReplaced(t *testing.T) {
	mesh := testnet.Processes(t, 3)
	frozen := mesh.Leader()
	term := frozen.Status().Term
	frozen.Freeze()
	mesh.Leader()
	frozen.Thaw()
	mesh.Settle()
	if now := frozen.Status().Term; now <= term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestCommandsIgnoreTheUsersSettings(t *testing.T) {
	t.Setenv("MESHD_TOKEN", "not a token")
	t.Setenv("MESHD_ADDR", testnet.FreeAddrs(t, 1)[0])
	if result := testnet.Processes(t, 1).Run("status"); result.Code != 0 {
		t.Error(result)
	}
}

func TestFreeAddrsCanAllBeBoundAtOnce(t *testing.T) {
	for range 100 {
		for _, addr := range testnet.FreeAddrs(t, 2) {
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = listener.Close() })
		}
	}
}
