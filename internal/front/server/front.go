package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/gate"
)

// quickStart is how long a gateway is kept waiting for current lists, out of the second that it waits.
const quickStart = 250 * time.Millisecond

// SavedGate returns a gate that answers for a list from its copy on disk, or nil if there is none.
type SavedGate func(list string) http.Handler

// Front takes connections from the moment that a process starts. Requests wait until its
// Server is open, except that gateways are answered from disk: they may let everyone in
// while the gate is silent.
type Front struct {
	certificate func() tls.Certificate
	logger      *slog.Logger
	budget      *budget.Budget
	lobby       *lobby
	began       time.Time

	// saved is let go of, and server is set, before opened is closed.
	saved  atomic.Pointer[SavedGate]
	server *Server
	opened chan struct{}
}

// NewFront takes only the Certificate, Memory and Logger of a config. saved may be nil.
func NewFront(config Config, saved SavedGate) *Front {
	memory := cmp.Or(config.Memory, DefaultMemory)
	lobby := newLobby(memory / lobbyShare)
	f := &Front{
		certificate: config.Certificate, logger: config.Logger, budget: budget.New(memory-lobby.limit, processors()), lobby: lobby,
		began: time.Now(), opened: make(chan struct{}),
	}
	if saved != nil {
		f.saved.Store(&saved)
	}
	return f
}

// Budget returns the memory that requests share, for other work that must count against it.
func (f *Front) Budget() *budget.Budget { return f.budget }

// Open makes the Server, and hands it all requests. It is called once, and ctx ends with the serving.
func (f *Front) Open(ctx context.Context, config Config) *Server {
	f.server = newServer(f, config)
	if config.OwnsProcess {
		addSpareProcessors()
		go f.server.budget.PaceCollector(ctx)
	}
	f.saved.Store(nil)
	close(f.opened)
	return f.server
}

// onceOpen returns a handler that calls serve when there is a Server. If ctx ends first, there will be none.
func (f *Front) onceOpen(ctx context.Context, serve func(*Server, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-f.opened:
			serve(f.server, w, r)
			return
		default:
		}
		if saved := f.savedGateFor(r); saved != nil {
			saved.ServeHTTP(w, r)
			return
		}
		select {
		case <-f.opened:
			serve(f.server, w, r)
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// savedGateFor returns nil unless the start is slow, and a gateway asks about a list that is on disk.
func (f *Front) savedGateFor(r *http.Request) http.Handler {
	saved := f.saved.Load()
	if saved == nil || !gate.Matches(r) {
		return nil
	}
	select {
	case <-f.opened:
		return nil
	case <-time.After(quickStart - time.Since(f.began)):
		return (*saved)(gate.ListOf(r))
	}
}

// Serve answers on listener until ctx ends, and then lets the requests under
// way finish.
func (f *Front) Serve(ctx context.Context, listener net.Listener) error {
	var secure *tls.Config
	if f.certificate != nil {
		secure = &tls.Config{
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return new(f.certificate()), nil },
		}
	}
	return f.serve(ctx, listener, secure, f.onceOpen(ctx, (*Server).ServeHTTP))
}

// ServeGate is Serve for the gate and /healthz alone, in plain HTTP.
func (f *Front) ServeGate(ctx context.Context, listener net.Listener) error {
	return f.serve(ctx, listener, nil, f.onceOpen(ctx, (*Server).answerGateListener))
}

// serve speaks plain HTTP if secure is nil.
func (f *Front) serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler) error {
	listener = lobbyListener{listener, f.lobby, secure == nil}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      3 * requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(f.logger.Handler(), slog.LevelWarn),
	}
	f.lobby.attend(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		f.logger.Warn("cutting off requests that did not finish in time", "waited", shutdownGrace)
		return server.Close()
	}
	return err
}
