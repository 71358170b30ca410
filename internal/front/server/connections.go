package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// connectionBytes is what a connection takes in buffers and stack.
	connectionBytes = 32 << 10
	// headerExpansion is how much larger headers can be once parsed, as many short ones are.
	headerExpansion = 16
	// quickHeaders is how much of a request's headers is parsed without a turn.
	quickHeaders = 4 << 10

	headersRefused = "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n"
)

var errEvicted = &net.OpError{Op: "read", Err: errors.New("the connection was closed to free memory")}

// lobby bounds the memory of connections that have no request under way: those that are
// idle, and those whose headers have not all come. No handler sees these, so no request's
// account can hold them.
//
// When they take too much, it closes the one that has held the most for the longest. A
// gateway sends its headers at once, so its question is never the one.
type lobby struct {
	limit int64
	// turn is held by the one connection that is parsing a piece of long headers. So a flood
	// of them takes one processor, and grows evenly until the lobby is full.
	turn chan struct{}

	mu sync.Mutex
	// idle and unfinished have the connections that wait, each in one.
	idle, unfinished crowd
}

type crowd struct {
	members map[*connection]struct{}
	bytes   int64
}

func newLobby(limit int64) *lobby {
	return &lobby{limit: limit, turn: make(chan struct{}, 1), idle: crowd{members: map[*connection]struct{}{}}, unfinished: crowd{members: map[*connection]struct{}{}}}
}

func (l *lobby) held() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.idle.bytes + l.unfinished.bytes
}

// connection counts what is read from it while it is in the lobby.
type connection struct {
	net.Conn
	lobby *lobby
	// plain is set unless TLS runs on top.
	plain            bool
	evicted, hasTurn atomic.Bool
	// gone is closed at its eviction.
	gone chan struct{}

	// These are guarded by lobby.mu. crowd is nil while a request is under way.
	crowd *crowd
	bytes int64
	since time.Time
	// answered is set unless it has begun a request that is owed a reply.
	answered bool
}

type lobbyListener struct {
	net.Listener
	lobby *lobby
	plain bool
}

func (l lobbyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, lobby: l.lobby, plain: l.plain, gone: make(chan struct{})}, nil
}

type connectionKey struct{}

func connectionOf(conn net.Conn) *connection {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*connection)
}

// attend has a server tell the lobby of its connections, which must come from a lobbyListener.
func (l *lobby) attend(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, connectionOf(conn))
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state != http.StateActive {
			l.move(connectionOf(conn), state == http.StateNew || state == http.StateIdle)
		}
	}
	// StateActive is left out for a request that had come whole with its first read.
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connectionKey{}).(*connection)
		l.move(c, false)
		handler.ServeHTTP(w, r)
		// net/http keeps the request while it waits for an unread body, or to send the reply.
		if bytes := headBytes(r); r.ProtoMajor == 1 && (r.ContentLength != 0 || bytes > quickHeaders) {
			l.linger(c, bytes)
		}
	})
}

// linger takes in a connection whose request has been answered, but still holds some bytes.
func (l *lobby) linger(c *connection, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.evicted.Load() {
		c.join(&l.unfinished, true)
		l.charge(c, int64(bytes))
	}
}

func (l *lobby) charge(c *connection, bytes int64) {
	c.bytes += bytes
	l.unfinished.bytes += bytes
	l.makeRoom()
}

// move takes a connection out of the lobby, and puts it back if it is idle.
func (l *lobby) move(c *connection, idle bool) {
	c.endTurn()
	l.mu.Lock()
	defer l.mu.Unlock()
	c.leave()
	if idle && !c.evicted.Load() {
		c.join(&l.idle, true)
		l.makeRoom()
	}
}

func (c *connection) join(to *crowd, answered bool) {
	c.crowd, c.bytes, c.since, c.answered = to, connectionBytes, time.Now(), answered
	to.members[c] = struct{}{}
	to.bytes += c.bytes
}

func (c *connection) leave() {
	if c.crowd != nil {
		delete(c.crowd.members, c)
		c.crowd.bytes -= c.bytes
		c.crowd = nil
	}
}

func (c *connection) Read(p []byte) (int, error) {
	c.endTurn()
	n, err := c.Conn.Read(p)
	if n > 0 && c.lobby.received(c, n) > quickHeaders {
		select {
		case c.lobby.turn <- struct{}{}:
			c.hasTurn.Store(true)
		case <-c.gone:
		}
	}
	if c.evicted.Load() {
		c.endTurn()
		return 0, errEvicted
	}
	return n, err
}

func (c *connection) Write(p []byte) (int, error) {
	c.endTurn()
	return c.Conn.Write(p)
}

func (c *connection) endTurn() {
	if c.hasTurn.Swap(false) {
		<-c.lobby.turn
	}
}

// received returns the bytes of headers that a connection in the lobby has sent so far.
func (l *lobby) received(c *connection, bytes int) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.crowd == nil {
		return 0
	}
	if c.crowd == &l.idle {
		c.leave()
		c.join(&l.unfinished, false)
	}
	l.charge(c, headerExpansion*int64(bytes))
	return (c.bytes - connectionBytes) / headerExpansion
}

// makeRoom takes from the larger crowd, so that a flood of one kind does not cost the other all it has.
func (l *lobby) makeRoom() {
	for l.idle.bytes+l.unfinished.bytes > l.limit {
		from := &l.idle
		if l.unfinished.bytes > l.idle.bytes {
			from = &l.unfinished
		}
		c := from.costliest()
		c.leave()
		c.evicted.Store(true)
		close(c.gone)
		go c.dismiss(c.plain && !c.answered)
	}
}

func (from *crowd) costliest() (found *connection) {
	now, most := time.Now(), -1.0
	for c := range from.members {
		if cost := float64(c.bytes) * now.Sub(c.since).Seconds(); cost > most {
			found, most = c, cost
		}
	}
	return found
}

func (c *connection) dismiss(reply bool) {
	if reply {
		_ = c.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // The reply is a courtesy.
		_, _ = io.WriteString(c.Conn, headersRefused)
	}
	_ = c.Conn.Close()
}

// Close leaves an evicted connection to dismiss, which may have a reply to send.
func (c *connection) Close() error {
	c.endTurn()
	if c.evicted.Load() {
		return nil
	}
	return c.Conn.Close()
}

// CloseWrite lets net/http end a reply in good order when it has not read the whole request.
func (c *connection) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
