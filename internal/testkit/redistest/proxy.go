package redistest

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Proxy stands between clients and a server, and breaks their traffic on cue.
// It reads requests, so it cannot carry TLS. Its methods are safe for
// concurrent use.
type Proxy struct {
	// Addr is the host:port that clients connect to.
	Addr string

	t TB

	mu     sync.Mutex
	target string
	cut    bool
	era    context.Context // connections last as long as the era that they began in
	endEra context.CancelFunc

	trapMu sync.Mutex
	traps  []*trap
}

// trap is a fault that waits for one request.
type trap struct {
	match     func(request []byte) bool
	dropReply bool
	// held and released are set unless dropReply is.
	held, released chan struct{}
}

// StartProxy starts a Proxy in front of the server at targetAddr.
func StartProxy(t TB, targetAddr string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	must(t, "start a proxy", err)
	p := &Proxy{Addr: listener.Addr().String(), t: t, target: targetAddr}
	p.era, p.endEra = context.WithCancel(ctx)

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		running.Wait()
	})
	return p
}

// URL returns the proxy's address in the form that --redis takes.
func (p *Proxy) URL() string { return "redis://" + p.Addr }

// Client returns a new client, which honours context deadlines and is closed at
// cleanup.
func (p *Proxy) Client() *redis.Client { return newClient(p.t, p.Addr, nil) }

// Retarget closes the present connections and sends new ones to addr, as a
// failover would.
func (p *Proxy) Retarget(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = addr
	p.closeConnections()
}

// Cut closes the present connections, and hangs up on new ones until Restore.
// Nothing sent after it returns gets through.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	p.closeConnections()
}

// Restore undoes Cut.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}

func (p *Proxy) closeConnections() {
	p.endEra()
	p.era, p.endEra = context.WithCancel(ctx)
}

// DropReply loses one reply: the server executes the next request that matches,
// and the client's connection is then closed instead of answered. Requests
// pipelined behind it are lost, except that a transaction runs to its EXEC.
//
// match is given one whole command as the client encoded it, in which go-redis
// spells names in lower case. Calls to it never overlap. Load a script before
// matching its EVALSHA, or the reply lost will be a NOSCRIPT.
func (p *Proxy) DropReply(match func(request []byte) bool) {
	p.arm(&trap{match: match, dropReply: true})
}

// Hold delays one request: the next that matches, and whatever follows on its
// connection, is kept from the server until release is called. It is then
// delivered even if its client has given up, but not after a Cut or Retarget.
// held is closed when the request has been caught. match is as for DropReply.
func (p *Proxy) Hold(match func(request []byte) bool) (held <-chan struct{}, release func()) {
	hold := &trap{match: match, held: make(chan struct{}), released: make(chan struct{})}
	p.arm(hold)
	return hold.held, sync.OnceFunc(func() { close(hold.released) })
}

func (p *Proxy) arm(t *trap) {
	p.trapMu.Lock()
	defer p.trapMu.Unlock()
	p.traps = append(p.traps, t)
}

// spring removes and returns the oldest trap that matches request, if any does.
func (p *Proxy) spring(request []byte) *trap {
	p.trapMu.Lock()
	defer p.trapMu.Unlock()
	for i, t := range p.traps {
		if t.match(request) {
			p.traps = slices.Delete(p.traps, i, i+1)
			return t
		}
	}
	return nil
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	target, cut, era := p.target, p.cut, p.era
	p.mu.Unlock()
	if cut {
		return
	}
	server, err := new(net.Dialer).DialContext(era, "tcp", target)
	if err != nil {
		return // The client sees a hang-up, as it would from any proxy.
	}
	defer server.Close()
	link := link{client: client, server: server.(*net.TCPConn), spring: p.spring}
	link.run(era)
}
