package failures

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"

	"meshd/peer"
	"meshd/testnet"
	"meshd/testnet/faultnet"
)

// onBackbone starts nodes that advertise addresses which only they can reach. A
// real command knows nothing of the network's faults, and would otherwise walk
// round a partition to a node that it has learned of.
func onBackbone(t *testing.T, size int) (*testnet.Mesh, *faultnet.Network) {
	t.Helper()
	network, routes := testnet.NewNetwork(t, 1), new(sync.Map)
	return testnet.InProcess(t, size, func(c *peer.Config) {
		c.Advertise = testnet.FreeAddrs(t, 1)[0]
		routes.Store(c.Advertise, c.Listen)
		c.Seams.Network = backbone{network.Endpoint(c.Name), routes}
	}), network
}

type backbone struct {
	faultnet.Endpoint

	routes *sync.Map // an advertised address to the real one
}

func (b backbone) route(addr string) string {
	if listen, known := b.routes.Load(addr); known {
		return listen.(string)
	}
	return addr
}

func (b backbone) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return b.Endpoint.Dial(ctx, b.route(addr))
}

func (b backbone) ListenPacket(addr string) (net.PacketConn, error) {
	socket, err := b.Endpoint.ListenPacket(addr)
	if err != nil {
		return nil, err
	}
	return backboneSocket{socket, b}, nil
}

type backboneSocket struct {
	net.PacketConn

	backbone backbone
}

func (s backboneSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	return s.PacketConn.WriteTo(packet, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(s.backbone.route(to.String()))))
}
