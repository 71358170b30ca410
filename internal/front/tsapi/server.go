// Package tsapi answers the commands of RedisTimeSeries, and those that clients send around them,
// from a keyed store. docs/reference/redistimeseries.md describes it.
package tsapi

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/series"
)

// DefaultStore is the usual [Config.Store].
const DefaultStore = "ts"

const (
	defaultMemory = 256 << 20
	// connectionBytes is what a connection at rest takes in buffers and stack.
	connectionBytes = 16 << 10
	// connectionShare is the part of the budget that connections at rest may take.
	connectionShare = 3
	// maxStrangers bounds the connections that have yet to authenticate. They are
	// not charged to the budget, so a flood of them takes nothing from callers with tokens.
	maxStrangers  = 512
	shutdownGrace = 15 * time.Second
)

// Config is what a Server stands on. Only DB must be set.
type Config struct {
	// DB returns nil until the stores are open, which takes Redis.
	DB    func() *series.DB
	Store string
	// Tokens is nil if callers need none, and Certificate if they speak without TLS.
	Tokens      func() auth.Tokens
	Certificate func() tls.Certificate
	// Budget is the memory that commands and connections share with other requests.
	Budget *budget.Budget
	// MaxQueries is how many reads of many keys run at once.
	MaxQueries int
	Logger     *slog.Logger
}

// Server answers on one listener.
type Server struct {
	config   Config
	timeouts timeouts
	commands map[string]*countedCommand
	metrics  *metrics
	began    time.Time
	// secure is nil without TLS.
	secure *tls.Config
	lastID atomic.Int64
	// queries has an item for each read of many keys that is under way.
	queries chan struct{}
	// draining ends when the server begins to shut down.
	draining context.Context
	// A flood of strangers, or an outage, must not become a flood of lines.
	logRefusal, logFailure rate.Sometimes

	mu      sync.Mutex
	clients map[*connection]struct{}
	// strangers has the clients that have never authenticated, oldest first.
	strangers list.List
}

// New returns a server that does nothing until Serve.
func New(config Config) *Server {
	config.Store, config.Logger = cmp.Or(config.Store, DefaultStore), cmp.Or(config.Logger, slog.Default())
	if config.Budget == nil {
		config.Budget = budget.New(defaultMemory, runtime.GOMAXPROCS(0))
	}
	s := &Server{
		config: config, timeouts: defaultTimeouts, commands: map[string]*countedCommand{}, began: time.Now(), clients: map[*connection]struct{}{},
		queries:    make(chan struct{}, cmp.Or(config.MaxQueries, 2*runtime.GOMAXPROCS(0))),
		logRefusal: rate.Sometimes{First: 10, Interval: 10 * time.Second},
		logFailure: rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
	if config.Certificate != nil {
		s.secure = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return new(config.Certificate()), nil }}
	}
	s.metrics = newMetrics(s.connected)
	for _, c := range allCommands() {
		s.commands[c.name] = &countedCommand{c, s.metrics.commands.WithLabelValues(c.name)}
	}
	return s
}

// Serve answers on listener until ctx ends, and then lets the commands under way finish.
// It is called once, and closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	draining, drain := context.WithCancel(ctx)
	s.draining = draining
	context.AfterFunc(draining, func() { _ = listener.Close() })
	working, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()

	var clients sync.WaitGroup
	err := s.accept(listener, func(conn net.Conn) {
		c := s.welcome(working, conn)
		clients.Go(c.serve)
	})
	drain()
	s.eachClient((*connection).interrupt)
	late := time.AfterFunc(shutdownGrace, func() {
		s.config.Logger.Warn("cutting off TS commands that did not finish in time", "waited", shutdownGrace)
		s.eachClient((*connection).abort)
	})
	defer late.Stop()
	clients.Wait()
	return err
}

func (s *Server) accept(listener net.Listener, take func(net.Conn)) error {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			take(conn)
		case s.closing():
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
		default:
			// The process is out of file descriptors, most likely, until a connection ends.
			s.logFailure.Do(func() { s.config.Logger.Error("a connection could not be accepted", "error", err) })
			wait.For(s.draining, 100*time.Millisecond)
		}
	}
}

func (s *Server) logPanic(cause any) {
	s.config.Logger.Error("a TS command panicked", "cause", cause, "stack", string(debug.Stack()))
}

func (s *Server) closing() bool { return s.draining.Err() != nil }

// welcome takes in a connection as a stranger. If there are too many, the oldest goes, since a
// client that has a token sends it at once.
func (s *Server) welcome(ctx context.Context, conn net.Conn) *connection {
	c := newConnection(ctx, s, conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[c] = struct{}{}
	c.stranger = s.strangers.PushBack(c)
	if s.config.Tokens != nil && s.strangers.Len() > maxStrangers {
		oldest := s.strangers.Remove(s.strangers.Front()).(*connection)
		delete(s.clients, oldest)
		oldest.abort()
	}
	return c
}

// errFull is in Redis's words, which clients take for a reason to try again.
const errFull = refusal("ERR max number of clients reached")

// admit gives a stranger a place among the clients, and charges it to the budget.
func (s *Server) admit(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.account != nil {
		return nil
	}
	_, account := s.config.Budget.Open(context.Background())
	if len(s.clients)-s.strangers.Len() >= s.maxClients() || account.Hold(connectionBytes) != nil {
		return errFull
	}
	account.MarkLasting()
	c.account = account
	s.strangers.Remove(c.stranger)
	return nil
}

func (s *Server) maxClients() int {
	return int(s.config.Budget.Limit() / connectionShare / connectionBytes)
}

func (s *Server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c)
	s.strangers.Remove(c.stranger)
	if c.account != nil {
		c.account.Close()
	}
}

func (s *Server) eachClient(visit func(*connection)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		visit(c)
	}
}

func (s *Server) connected() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.clients)
}

func (s *Server) keyspace() (*keyspace.Keyspace, error) {
	db := s.config.DB()
	if db == nil {
		return nil, fault.TryAgainf("the server has not reached Redis yet; try again shortly")
	}
	return seam.Keys(db.Store(s.config.Store)), nil
}

// lookup returns nil for a command that is not in the table.
func (s *Server) lookup(name string) *countedCommand {
	var lower [24]byte
	if len(name) > len(lower) {
		return nil
	}
	for i := range len(name) {
		lower[i] = name[i]
		if 'A' <= name[i] && name[i] <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return s.commands[string(lower[:len(name)])]
}
