package chaos

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"meshd/testnet/faultnet"
)

// tap follows packets from sender to receiver, to see whether a network fault did
// anything. A packet's stamp makes its bytes unique.
type tap struct {
	mu      sync.Mutex
	watcher *watcher // nil between faults
	flights map[string]*flight
	open    map[string]bool     // by address
	newest  map[route]time.Time // when the newest packet to arrive was sent
}

type route struct{ from, to string }

type flight struct {
	watcher   *watcher
	route     route
	sent      time.Time
	took      time.Duration
	arrivals  int
	overtaken bool
}

type watcher struct {
	shows symptom
	seen  *atomic.Bool
}

type symptom func(*flight) bool

func lost(f *flight) bool      { return f.arrivals == 0 }
func doubled(f *flight) bool   { return f.arrivals > 1 }
func delayed(f *flight) bool   { return f.took >= longDelay }
func overtaken(f *flight) bool { return f.overtaken }

func newTap() *tap {
	return &tap{flights: map[string]*flight{}, open: map[string]bool{}, newest: map[route]time.Time{}}
}

func (t *tap) watch(w *watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watcher = w
}

func (t *tap) setOpen(addr net.Addr, open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[addr.String()] = open
}

func (t *tap) sent(packet []byte, r route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watcher != nil && t.open[r.to] { // a stopped node's losses are not the network's
		t.flights[string(packet)] = &flight{watcher: t.watcher, route: r, sent: time.Now()}
	}
}

func (t *tap) arrived(packet []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.flights[string(packet)]
	if f == nil {
		return
	}
	if f.arrivals++; f.arrivals == 1 {
		f.took, f.overtaken = time.Since(f.sent), f.sent.Before(t.newest[f.route])
		if !f.overtaken {
			t.newest[f.route] = f.sent
		}
	}
}

// judge comes at the end of a run, when what is going to arrive has.
func (t *tap) judge() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.flights {
		if f.watcher.shows(f) {
			f.watcher.seen.Store(true)
		}
	}
}

type tappedEndpoint struct {
	faultnet.Endpoint

	tap *tap
}

func (e tappedEndpoint) ListenPacket(addr string) (net.PacketConn, error) {
	socket, err := e.Endpoint.ListenPacket(addr)
	if err != nil {
		return nil, err
	}
	e.tap.setOpen(socket.LocalAddr(), true)
	return tappedSocket{socket, e.tap}, nil
}

type tappedSocket struct {
	net.PacketConn

	tap *tap
}

func (s tappedSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	s.tap.sent(packet, route{s.LocalAddr().String(), to.String()})
	return s.PacketConn.WriteTo(packet, to)
}

func (s tappedSocket) ReadFrom(into []byte) (int, net.Addr, error) {
	size, from, err := s.PacketConn.ReadFrom(into)
	if err == nil {
		s.tap.arrived(into[:size])
	}
	return size, from, err
}

func (s tappedSocket) Close() error {
	s.tap.setOpen(s.LocalAddr(), false)
	return s.PacketConn.Close()
}
