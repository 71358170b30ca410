package tsapi_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/series"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t *testing.T, client *redis.Client, patience time.Duration) func() *series.DB {
	db, err := series.Open(t.Context(), client, series.Options{Patience: patience, NoUpkeep: true, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return func() *series.DB { return db }
}

// noDB stands for a Redis that has never answered.
func noDB() *series.DB { return nil }

// listen starts a server. stop returns once it has shut down.
func listen(t *testing.T, config tsapi.Config, shorten ...func(*tsapi.Timeouts)) (addr string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	server := tsapi.New(config)
	// A busy machine must not be taken for an outage.
	server.Timeouts().Increment = time.Minute
	for _, change := range shorten {
		change(server.Timeouts())
	}
	go func() { ended <- server.Serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

// A client sends inline commands, and shows each reply on one line.
type client struct {
	t *testing.T
	net.Conn
	in *bufio.Reader
}

func dial(t *testing.T, addr string) *client {
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	return newClient(t, conn)
}

func newClient(t *testing.T, conn net.Conn) *client {
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = conn.Close() })
	return &client{t, conn, bufio.NewReader(conn)}
}

func (c *client) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	check(c.t, err)
}

func encode(args ...string) string {
	var w resp.Writer
	w.Array(len(args))
	for _, arg := range args {
		w.Bulk(arg)
	}
	return string(w.Bytes())
}

// reply returns "closed" at the end of the connection.
func (c *client) reply() string {
	c.t.Helper()
	line, err := c.in.ReadString('\n')
	if errors.Is(err, io.EOF) {
		return "closed"
	}
	check(c.t, err)
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch kind := line[0]; {
	case n < 0:
	case kind == '$' || kind == '=':
		text := make([]byte, n+2)
		_, err := io.ReadFull(c.in, text)
		check(c.t, err)
		return strconv.Quote(string(text[:n]))
	case kind == '*' || kind == '~' || kind == '%':
		if kind == '%' {
			n *= 2
		}
		items := make([]string, n)
		for i := range items {
			items[i] = c.reply()
		}
		return strings.TrimPrefix(fmt.Sprintf("%c%s", kind, items), "*")
	}
	return line
}

// expect reads a reply. In want, … stands for any text.
func (c *client) expect(command, want string) {
	c.t.Helper()
	got := c.reply()
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		_, after, found := strings.Cut(rest, part)
		rest, ok = after, ok && found
	}
	if !ok || rest != "" && !strings.HasSuffix(want, "…") {
		c.t.Errorf("%s\n got %.400s\nwant %s", command, got, want)
	}
}

// A script has a command, " => " and its reply on each line that is neither empty nor a comment.
func parseScript(script string) (commands, replies []string) {
	for line := range strings.Lines(script) {
		if command, reply, found := strings.Cut(strings.TrimSpace(line), " => "); found {
			commands, replies = append(commands, command), append(replies, reply)
		}
	}
	return commands, replies
}

// talk awaits each reply of a script before it sends the next command.
func (c *client) talk(script string) {
	c.t.Helper()
	commands, replies := parseScript(script)
	for i, command := range commands {
		c.send(command + "\r\n")
		c.expect(command, replies[i])
	}
}

// pipeline sends all of a script's commands at once.
func (c *client) pipeline(script string) {
	c.t.Helper()
	commands, replies := parseScript(script)
	c.send(strings.Join(commands, "\r\n") + "\r\n")
	for i, command := range commands {
		c.expect(command, replies[i])
	}
}
