package testproc

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// Loopback is the address on which every test server listens.
const Loopback = "127.0.0.1"

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is down.
const firstPort, portCount = 20000, 12000

// ReservePort returns a free TCP port on Loopback that is the test's until cleanup.
//
// The UDP port of the same number is the lock: test processes that run side by
// side respect it, it outlasts the server's restarts, and it cannot go stale.
func ReservePort(t TB) string {
	t.Helper()
	var err error
	for range 200 {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		addr := net.JoinHostPort(Loopback, port)
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if err = CheckFree(addr); err != nil {
			lock.Close()
			continue
		}
		t.Cleanup(func() { lock.Close() })
		return port
	}
	t.Fatalf("testproc: find a free port: %v", err)
	return ""
}

// CheckFree returns an error unless a server could listen at addr.
func CheckFree(addr string) error {
	forkMu.Lock()
	defer forkMu.Unlock()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}
