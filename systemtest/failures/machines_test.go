package failures

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshd/api"
	"meshd/testnet"
)

// Off loopback a node refuses plain HTTP, so whatever works here works over TLS.
func TestMachinesJoinedByInvitationSurviveAFirewallCut(t *testing.T) {
	t.Parallel()
	lan := newLAN(t, "ada", "bob", "cyd", "guest")
	hosts, guest := lan[:3], lan[3]
	formMeshByInvitation(t, hosts)
	leaderName := awaitWhole(t, hosts)
	at := slices.IndexFunc(hosts, func(m *machine) bool { return m.name == leaderName })
	cut, other := hosts[at], hosts[(at+1)%len(hosts)]
	token := strings.TrimSpace(wantExit(t, other.run("token"), 0))
	guest.env = append(guest.env, "MESHD_TOKEN="+token, "MESHD_ADDR="+other.ip+":7400")

	h := startHolder(t, cut.meshd, "--ttl=6s", "deploy")
	// dd fails on a FIFO that anything of the last holder still has open.
	successor := startProcess(t, guest.meshd("lock", "--ttl=1m", "deploy", "--",
		"sh", "-c", `dd if="$0" iflag=nonblock status=none && echo "$MESHD_FENCE"`, h.path("alive")))
	testnet.Await(t, "the guest to queue", func() bool {
		locks := wantJSON[[]api.Lock](t, guest.run("locks", "--json"))
		return len(locks) == 1 && locks[0].Waiters == 1
	})

	cut.unplug()
	refused := startProcess(t, cut.meshd("lock", "-n", "other", "--", "true"))
	first, second := parseFence(t, h.read("fence")), parseFence(t, wantExit(t, successor.wait(), 0))
	wantExit(t, h.wait(), 76, "was lost")
	wantExit(t, refused.wait(), 69)
	testnet.Await(t, "the machine that is cut off to list the others as dead", func() bool {
		return len(deadAmong(wantJSON[[]api.Member](t, cut.run("members", "--json")))) == 2
	})

	cut.plugIn()
	awaitWhole(t, hosts)
	third := parseFence(t, wantExit(t, cut.run("lock", "-n", "deploy", "--", "sh", "-c", `echo "$MESHD_FENCE"`), 0))
	if first >= second || second >= third {
		t.Errorf("the fences were %d, %d and %d", first, second, third)
	}
	wantExit(t, guest.run("audit"), 0)
}

// formMeshByInvitation has each machine paste what the one before it printed.
func formMeshByInvitation(t *testing.T, hosts []*machine) {
	t.Helper()
	startProcess(t, hosts[0].meshd("run", "--listen", "0.0.0.0:7400")).awaitWritten("stdout")
	for i, host := range hosts[1:] {
		invitation := wantExit(t, hosts[i].run("invite"), 0)
		startProcess(t, host.command("sh", "-c", invitation)).awaitWritten("stdout")
		host.env = append(host.env, regexp.MustCompile(`MESHD_SECRET=\S+`).FindString(invitation))
	}
}

// awaitWhole waits until all machines see each other voting at their LAN addresses, and names their leader.
func awaitWhole(t *testing.T, hosts []*machine) string {
	t.Helper()
	var leaders []string
	testnet.Await(t, "three live voters on every machine", func() bool {
		leaders = nil
		for _, host := range hosts {
			members := wantJSON[[]api.Member](t, host.run("members", "--json"))
			if !slices.EqualFunc(members, hosts, func(m api.Member, h *machine) bool {
				return m.Name == h.name && m.Addr == h.ip+":7400" && m.State == api.StateAlive && votes(m.Role)
			}) {
				return false
			}
			leaders = append(leaders, wantJSON[api.Status](t, host.run("status", "--json")).Leader)
		}
		return leaders[0] != "" && len(slices.Compact(leaders)) == 1
	})
	return leaders[0]
}

func parseFence(t *testing.T, text string) uint64 {
	t.Helper()
	fence, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	wantNoError(t, err)
	return fence
}
