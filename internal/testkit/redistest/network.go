package redistest

import (
	"fmt"
	"net"
	"slices"
	"sync"
)

// Network relays connections between hosts on loopback, and can be partitioned. It tells
// who has connected by the source address, which a server sets with bind-source-addr.
// Its methods are safe for concurrent use.
type Network struct {
	t TB

	mu sync.Mutex
	// changed is signalled when the minority changes, and when the network ends.
	changed  sync.Cond
	hosts    int
	minority []Host
	ended    bool
}

// Host is a source address.
type Host string

// Clients is the host of whatever has chosen no other.
const Clients Host = loopback

// NewNetwork returns a network that is whole.
func NewNetwork(t TB) *Network {
	n := &Network{t: t}
	n.changed.L = &n.mu
	t.Cleanup(func() { n.change(func() { n.ended = true }) })
	return n
}

func (n *Network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.changed.Broadcast()
}

// NewHost returns an address that only Linux has without being set up.
func (n *Network) NewHost() Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts++
	return Host(fmt.Sprint("127.0.0.", n.hosts+1))
}

// Partition cuts some hosts off from all others. As on a real network, nobody is told:
// connections stay open, and what was sent on them arrives once it has healed.
func (n *Network) Partition(minority ...Host) { n.change(func() { n.minority = minority }) }

// Heal ends a partition.
func (n *Network) Heal() { n.Partition() }

// await returns once two hosts can reach each other, or false if the network has ended.
func (n *Network) await(a, b Host) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for !n.ended && slices.Contains(n.minority, a) != slices.Contains(n.minority, b) {
		n.changed.Wait()
	}
	return !n.ended
}

// Relay makes a port on loopback lead through the network to a host's server at target. It
// returns that port's address.
func (n *Network) Relay(port string, host Host, target string) (addr string) {
	n.t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
	must(n.t, "start a relay", err)
	n.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.serve(client, host, target)
		}
	}()
	return listener.Addr().String()
}

func (n *Network) serve(client net.Conn, host Host, target string) {
	defer client.Close()
	source, _, _ := net.SplitHostPort(client.RemoteAddr().String())
	reachable := func() bool { return n.await(Host(source), host) }
	if !reachable() {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go forward(client, server, reachable)
	forward(server, client, reachable)
}

// forward holds back the end of a stream too.
func forward(to, from net.Conn, reachable func() bool) {
	defer to.Close()
	buf := make([]byte, 32<<10)
	for {
		size, err := from.Read(buf)
		if !reachable() || err != nil {
			return
		}
		if _, err := to.Write(buf[:size]); err != nil {
			return
		}
	}
}
