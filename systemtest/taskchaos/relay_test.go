package taskchaos

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"meshd/peer"
	"meshd/testnet"
)

// relays partition real processes without root. Each node advertises a relay of the
// test's in place of its own port, so all that it is sent passes through here.
type relays struct {
	t     *testing.T
	addrs map[string]string // by node name
	cut   atomic.Pointer[cut]
}

// cut sets some processes apart from the rest.
type cut struct {
	nodes   []string // their own addresses
	pids    []int
	healed  chan struct{}
	stalled atomic.Bool // whether a stream has met it
	dropped atomic.Bool // whether a packet has

	mu     sync.Mutex
	inside map[[2]string]bool // by a socket's own port and its peer's
}

func newRelays(t *testing.T) *relays {
	if _, err := os.Stat(socketTable); err != nil {
		t.Skipf("a relay needs Linux's /proc to tell who is calling: %v", err)
	}
	return &relays{t: t, addrs: map[string]string{}}
}

// front is the testnet.Option that puts a node behind a relay.
func (r *relays) front(c *peer.Config) {
	c.Advertise = testnet.FreeAddrs(r.t, 1)[0]
	r.addrs[c.Name] = c.Advertise
	listener, err := net.Listen("tcp", c.Advertise)
	check(r.t, err)
	socket, err := net.ListenPacket("udp", c.Advertise)
	check(r.t, err)
	r.t.Cleanup(func() {
		r.heal()
		_, _ = listener.Close(), socket.Close()
	})
	node, err := net.ResolveUDPAddr("udp", c.Listen)
	check(r.t, err)
	go r.passPackets(socket, node)
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go r.connect(caller, node.String())
		}
	}()
}

// partition cuts off some nodes, and a worker with them.
func (r *relays) partition(w *worker, nodes ...*testnet.Node) *cut {
	c := &cut{pids: []int{w.cmd.Process.Pid}, healed: make(chan struct{}), inside: map[[2]string]bool{}}
	for _, n := range nodes {
		c.nodes, c.pids = append(c.nodes, n.Addr()), append(c.pids, n.PID())
	}
	r.cut.Store(c)
	return c
}

func (r *relays) heal() {
	if c := r.cut.Swap(nil); c != nil {
		close(c.healed)
	}
}

func (r *relays) passPackets(socket net.PacketConn, node net.Addr) {
	packet := make([]byte, 64<<10)
	for {
		size, from, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		if c := r.cut.Load(); c != nil && slices.Contains(c.nodes, from.String()) != slices.Contains(c.nodes, node.String()) {
			c.dropped.Store(true)
			continue
		}
		_, _ = socket.WriteTo(packet[:size], node) // packets may be lost
	}
}

func (r *relays) connect(caller net.Conn, addr string) {
	defer func() { _ = caller.Close() }()
	node, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer func() { _ = node.Close() }()
	crosses := func(c *cut) bool { return c.callerIsInside(caller) != slices.Contains(c.nodes, addr) }
	over := make(chan struct{}, 2)
	go r.passStream(caller, node, crosses, over)
	go r.passStream(node, caller, crosses, over)
	<-over
}

// passStream holds back data, and the stream's end, while a cut is in the way, as TCP would.
func (r *relays) passStream(from, to net.Conn, crosses func(*cut) bool, over chan<- struct{}) {
	defer func() { over <- struct{}{} }()
	data := make([]byte, 32<<10)
	var judged *cut
	for {
		size, ended := from.Read(data)
		if c := r.cut.Load(); c != nil && c != judged {
			if judged = c; crosses(c) {
				c.stalled.Store(true)
				<-c.healed
			}
		}
		if _, err := to.Write(data[:size]); err != nil || ended != nil {
			return
		}
	}
}

const socketTable = "/proc/net/tcp"

// callerIsInside reports whether a process that is set apart made a connection. The
// table is slow to read, so one reading serves every connection that is in it.
func (c *cut) callerIsInside(conn net.Conn) bool {
	port := func(addr net.Addr) string { return fmt.Sprintf("%04X", addr.(*net.TCPAddr).Port) }
	ends := [2]string{port(conn.RemoteAddr()), port(conn.LocalAddr())}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.inside[ends]; !known {
		c.readSockets()
	}
	return c.inside[ends]
}

func (c *cut) readSockets() {
	const localField, remoteField, inodeField = 1, 2, 9
	table, _ := os.ReadFile(socketTable) // newRelays has seen it
	open := map[string]bool{}
	for _, pid := range c.pids {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is sound
		for _, link := range links {
			target, _ := os.Readlink(link) // it may have been closed since
			open[target] = true
		}
	}
	for line := range strings.Lines(string(table)) {
		row := strings.Fields(line)
		_, local, _ := strings.Cut(row[localField], ":")
		_, remote, _ := strings.Cut(row[remoteField], ":")
		ends := [2]string{local, remote}
		c.inside[ends] = c.inside[ends] || open["socket:["+row[inodeField]+"]"]
	}
}
