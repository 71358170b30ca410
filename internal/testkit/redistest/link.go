package redistest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// link relays one connection through a Proxy.
type link struct {
	client net.Conn
	server *net.TCPConn
	spring func(request []byte) *trap
	muted  atomic.Bool // replies are discarded
}

// run relays until the server hangs up or ctx ends. Both directions check ctx
// before they write, so nothing slips through while the sockets are closing.
func (l *link) run(ctx context.Context) {
	ctx, hangUp := context.WithCancel(ctx)
	var relays sync.WaitGroup
	relays.Go(func() {
		l.relayRequests(ctx)
		// Redis executes all that it was sent before it notices the end of the
		// stream, so its hanging up proves that it has.
		_ = l.server.CloseWrite()
	})
	relays.Go(func() {
		l.relayReplies(ctx)
		hangUp()
	})
	<-ctx.Done()
	l.client.Close()
	l.server.Close()
	relays.Wait()
}

func (l *link) relayRequests(ctx context.Context) {
	requests := bufio.NewReader(l.client)
	inTransaction := false
	for {
		request, err := readRequest(requests)
		if err != nil {
			return
		}
		switch trap := l.spring(request); {
		case trap == nil:
		case trap.dropReply:
			l.muted.Store(true)
		default:
			close(trap.held)
			select {
			case <-trap.released:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := l.server.Write(request); err != nil {
			return
		}
		switch {
		case isBareCommand(request, "multi"):
			inTransaction = true
		case isBareCommand(request, "exec"), isBareCommand(request, "discard"):
			inTransaction = false
		}
		if l.muted.Load() && !inTransaction {
			return
		}
	}
}

func (l *link) relayReplies(ctx context.Context) {
	buf := make([]byte, 32<<10)
	for {
		n, err := l.server.Read(buf)
		if err != nil || ctx.Err() != nil {
			return
		}
		if l.muted.Load() {
			continue
		}
		if _, err := l.client.Write(buf[:n]); err != nil {
			// The client has gone, but what it had sent must still be executed.
			l.muted.Store(true)
		}
	}
}

// readRequest returns the bytes of one command: an array of bulk strings, or a
// single line, such as the newlines that a loading replica sends.
func readRequest(r *bufio.Reader) ([]byte, error) {
	header, err := r.ReadBytes('\n')
	if err != nil || header[0] != '*' {
		return header, err
	}
	arguments, err := headerLength(header)
	if err != nil {
		return nil, err
	}
	request := bytes.NewBuffer(header)
	for range arguments {
		header, err := r.ReadBytes('\n')
		if err != nil {
			return nil, err
		}
		size, err := headerLength(header)
		if err != nil {
			return nil, err
		}
		request.Write(header)
		if _, err := io.CopyN(request, r, size+int64(len("\r\n"))); err != nil {
			return nil, err
		}
	}
	return request.Bytes(), nil
}

// headerLength reads the number in a line such as "*3\r\n" or "$5\r\n".
func headerLength(header []byte) (int64, error) {
	return strconv.ParseInt(string(bytes.TrimSpace(header[1:])), 10, 64)
}

func isBareCommand(request []byte, name string) bool {
	return bytes.EqualFold(request, fmt.Appendf(nil, "*1\r\n$%d\r\n%s\r\n", len(name), name))
}
