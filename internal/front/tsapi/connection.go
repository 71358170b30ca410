package tsapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/resp"
)

var (
	// clientLimits bound a command, and also all those of a MULTI.
	clientLimits   = resp.Limits{Bytes: 16 << 20, Arguments: 1_000_000}
	strangerLimits = resp.Limits{Bytes: resp.RestingBytes, Arguments: 16}
)

// timeouts are a server's own, so that a test need not wait for them.
type timeouts struct {
	// Greeting is how long a stranger has to authenticate, TLS included.
	Greeting time.Duration
	// Stall is how long a client may pause within a command, or leave a reply unread.
	Stall time.Duration
	// Read bounds a read, but not its wait for a key to change.
	Read time.Duration
	// Increment is how long a pipeline with an increment goes unanswered. Many versions of go-redis resend after three seconds.
	Increment time.Duration
}

var defaultTimeouts = timeouts{Greeting: 10 * time.Second, Stall: time.Minute, Read: time.Minute, Increment: 2500 * time.Millisecond}

const (
	// replyBytes is how much of a pipeline's replies is gathered before it is sent.
	replyBytes = 256 << 10
	// quietTime without input is taken for the end of a pipeline. After setbackTime, any pause between commands is.
	quietTime, setbackTime = 50 * time.Millisecond, time.Second
)

// A connection belongs to its own goroutine, but for interrupt and abort, and for the watcher, which
// uses only the socket and the reader.
type connection struct {
	server *Server
	id     int64
	opened time.Time
	// ctx ends when nobody awaits the replies.
	ctx    context.Context
	cancel context.CancelFunc
	// socket is raw, or TLS on top of it.
	raw, socket net.Conn
	in          resp.Reader
	out         resp.Writer
	watcher     watcher

	// stranger is its place in the server's list until it has an account. Server.mu guards changes to both.
	stranger *list.Element
	account  *budget.Account

	session
	deadline
	// setback is a temporary error that the client has yet to see. Some clients resend a whole
	// pipeline if its first reply is one, so none of the rest may be carried out.
	setback error
	// done ends the connection once its replies are sent.
	done bool
}

func newConnection(ctx context.Context, s *Server, conn net.Conn) *connection {
	c := &connection{server: s, id: s.lastID.Add(1), opened: time.Now(), raw: conn, socket: conn}
	// This account holds nothing, but makes one request of the reader's buffer, the commands and their replies.
	ctx, _ = s.config.Budget.Open(ctx)
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.in.Budget = s.config.Budget
	if s.secure != nil {
		c.socket = tls.Server(conn, s.secure)
	}
	return c
}

// interrupt ends a read that is under way.
func (c *connection) interrupt() { _ = c.raw.SetReadDeadline(time.Unix(1, 0)) }

func (c *connection) abort() {
	c.cancel()
	_ = c.raw.Close()
}

func (c *connection) serve() {
	defer c.close()
	_ = c.raw.SetDeadline(c.opened.Add(c.server.timeouts.Greeting)) // For TLS's handshake.
	if c.server.config.Tokens == nil {
		if err := c.server.admit(c); err != nil {
			c.giveUp(err)
		}
	}
	for !c.done {
		commands, err := c.receive()
		c.execute(commands)
		if err != nil {
			c.giveUp(err)
		}
		if c.setback != nil {
			c.refuseTheRest()
		}
		c.send()
	}
	c.send()
	c.hangUp()
}

func (c *connection) close() {
	if cause := recover(); cause != nil {
		c.server.logPanic(cause)
	}
	c.abort()
	c.discard()
	c.in.Close()
	c.server.forget(c)
}

// receive waits for commands. An error follows those that come with it.
func (c *connection) receive() ([][]string, error) {
	// A stranger's are taken singly, since AUTH raises the limits for the next.
	most := 1
	c.in.Limits = strangerLimits
	if c.authenticated() {
		most, c.in.Limits = math.MaxInt, clientLimits
	}
	for {
		commands, err := c.in.Commands(most)
		if len(commands) > 0 && err == nil && most > 1 && c.in.CutShort() && c.fill(time.Now().Add(quietTime)) == nil {
			more, err := c.in.Commands(most)
			return append(commands, more...), err
		}
		if len(commands) > 0 || err != nil {
			return commands, err
		}
		if err := c.fill(c.readDeadline()); err != nil {
			return nil, err
		}
	}
}

// readDeadline is zero for an idle client, since pools keep theirs for ever. TCP's keepalive finds one that has vanished.
func (c *connection) readDeadline() time.Time {
	switch {
	case c.account == nil:
		return c.opened.Add(c.server.timeouts.Greeting)
	case c.in.Pending() > 0:
		return time.Now().Add(c.server.timeouts.Stall)
	}
	return time.Time{}
}

// fill reads once. A shutdown ends it between two commands, but not within one.
func (c *connection) fill(deadline time.Time) error {
	for {
		// Serve interrupts after it begins to close, so the deadline is set before that is asked.
		_ = c.raw.SetReadDeadline(deadline)
		if c.server.closing() && (c.in.Pending() == 0 || c.account == nil) {
			return io.EOF
		}
		err := c.in.Fill(c.ctx, c.socket)
		interrupted := errors.Is(err, os.ErrDeadlineExceeded) && (deadline.IsZero() || time.Now().Before(deadline))
		if !interrupted || !c.server.closing() {
			return err
		}
	}
}

// refuseTheRest answers with the setback until the client falls quiet, as it does to read a pipeline's replies.
func (c *connection) refuseTheRest() {
	for began := time.Now(); !c.done; {
		commands, err := c.in.Commands(math.MaxInt)
		c.execute(commands)
		c.sendIfFull()
		if err != nil {
			c.giveUp(err)
		} else if len(commands) == 0 && (time.Since(began) > setbackTime || c.fill(time.Now().Add(quietTime)) != nil) {
			break
		}
	}
	// A pause within a command is the network's, and more of the pipeline is to come.
	if c.in.Pending() == 0 {
		c.setback = nil
	}
}

// giveUp ends the connection, and says why unless the socket itself is at fault.
func (c *connection) giveUp(err error) {
	if c.done {
		return
	}
	c.done = true
	if errors.Is(err, resp.ErrHTTP) {
		c.logRefusal(err)
	}
	malformed, isMalformed := errors.AsType[resp.ProtocolError](err)
	switch {
	case malformed == resp.ErrTooLong && !c.authenticated():
		err = errNoAuth
	case malformed == resp.ErrTooLong:
		err = refusal(fmt.Sprintf("ERR %s; the limits are %d MiB and %d arguments, so split it", err, clientLimits.Bytes>>20, clientLimits.Arguments))
	case isMalformed:
		err = refusal("ERR " + err.Error())
	case !errors.Is(err, errFull) && !errors.Is(err, fault.ErrTryAgain) && !errors.Is(err, fault.ErrTooLarge):
		return
	}
	(&request{out: &c.out, client: c}).fail(err)
}

func (c *connection) sendIfFull() {
	if c.out.Len() > replyBytes {
		c.send()
	}
}

// send writes the replies that have gathered.
func (c *connection) send() {
	if c.out.Len() == 0 {
		return
	}
	defer c.out.Release(resp.RestingBytes)
	defer c.watch(maxBacklog)()
	for piece := range slices.Chunk(c.out.Bytes(), replyBytes) {
		deadline := time.Now().Add(c.server.timeouts.Stall)
		if c.account == nil {
			deadline = c.opened.Add(c.server.timeouts.Greeting)
		}
		_ = c.raw.SetWriteDeadline(deadline)
		if _, err := c.socket.Write(piece); err != nil {
			c.done = true
			c.abort()
			return
		}
	}
}

// hangUp takes in what the client is still sending, for a moment. To close with input
// unread would reset the connection, and the client could lose its last replies.
func (c *connection) hangUp() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	for began := time.Now(); time.Since(began) < time.Second; {
		_ = c.raw.SetReadDeadline(time.Now().Add(quietTime))
		if _, err := io.CopyN(io.Discard, c.raw, resp.RestingBytes); err != nil {
			return
		}
	}
}
