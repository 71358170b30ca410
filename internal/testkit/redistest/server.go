package redistest

import (
	"bytes"
	"crypto/tls"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redoubt/redoubt/internal/connect/localredis/serverbin"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

var serverProgram = sync.OnceValues(func() (string, error) {
	if program := os.Getenv("REDOUBT_TEST_SERVER"); program != "" {
		return exec.LookPath(program)
	}
	return serverbin.Find(ctx)
})

// Server is one real server process. Its methods are safe for concurrent use.
type Server struct {
	// Addr is the server's host:port, which stays the same across restarts.
	Addr string

	t              TB
	port           string
	dir            string
	args           []string
	readyLine      string // what the server logs once it serves
	tls            *tls.Config
	admin          *redis.Client
	user, password string

	mu        sync.Mutex
	proc      *testproc.Process
	replicaOf []string // arguments that last until Promote
}

// Start starts a server with no persistence. args are further arguments for
// it, such as "--appendonly", "yes", and override the defaults.
func Start(t TB, args ...string) *Server {
	t.Helper()
	s := newServer(t)
	s.start(args...)
	return s
}

// newServer returns a server that is not yet running, for the caller to adjust.
func newServer(t TB) *Server {
	t.Helper()
	s := &Server{t: t, port: testproc.ReservePort(t), dir: t.TempDir(), readyLine: "Ready to accept connections"}
	s.Addr = net.JoinHostPort(loopback, s.port)
	s.args = []string{
		"--bind", loopback, "--port", s.port, "--dir", s.dir,
		"--save", "", "--appendonly", "no", "--repl-diskless-sync-delay", "0",
	}
	return s
}

func (s *Server) start(args ...string) {
	s.t.Helper()
	s.args = append(s.args, args...)
	s.admin = s.Client()
	s.t.Cleanup(s.Kill)
	s.Restart()
}

// URL returns the server's address in the form that --redis takes.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a new client, which honours context deadlines and is closed at
// cleanup.
func (s *Server) Client() *redis.Client {
	return newClientAs(s.t, s.Addr, s.tls, s.user, s.password)
}

func newClient(t TB, addr string, tlsConfig *tls.Config) *redis.Client {
	return newClientAs(t, addr, tlsConfig, "", "")
}

func newClientAs(t TB, addr string, tlsConfig *tls.Config, user, password string) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr:                     addr,
		Username:                 user,
		Password:                 password,
		TLSConfig:                tlsConfig,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		// Commands are still retried; this only spares tests of a dead server a wait.
		DialerRetries: 1,
	})
	t.Cleanup(func() { client.Close() })
	limitArguments(t, client)
	return client
}

// Kill ends the server with SIGKILL, if it is running, and waits until it has gone.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proc != nil {
		s.proc.Kill()
	}
}

// Restart kills the server if it is running, starts it on the same port and
// folder, and returns once it has loaded whatever it had saved.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()

	program, err := serverProgram()
	must(s.t, "find the server's program", err)
	args := slices.Concat(s.args, s.replicaOf, []string{"--loglevel", "notice"})
	logPath := filepath.Join(s.dir, "server.log")
	proc, err := testproc.StartLogged(exec.Command(program, args...), logPath)
	must(s.t, "start a server", err)
	s.proc = proc

	// The log tells of readiness whatever passwords or TLS the arguments ask for.
	Eventually(s.t, "the server at "+s.Addr+" to start", func() bool {
		if !proc.Running() {
			s.t.Fatalf("redistest: the server at %s exited:\n%s", s.Addr, serverbin.LogTail(logPath))
		}
		log, err := os.ReadFile(logPath)
		return err == nil && bytes.Contains(log, []byte(s.readyLine))
	})
}

// Pause freezes the server with SIGSTOP: connections stay open, and nothing is
// answered until Resume.
func (s *Server) Pause() { s.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *Server) Resume() { s.signal(syscall.SIGCONT) }

func (s *Server) signal(sig syscall.Signal) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	must(s.t, "signal the server at "+s.Addr, s.proc.Signal(sig))
}

func (s *Server) running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proc.Running()
}

// do runs a command that must succeed.
func (s *Server) do(args ...any) {
	s.t.Helper()
	if err := s.admin.Do(ctx, args...).Err(); err != nil {
		s.t.Fatalf("redistest: %v at %s: %v", args, s.Addr, err)
	}
}

// ForExample starts a server that lasts until stop is called.
func ForExample() (addr string, stop func()) {
	scope := &testproc.Scope{}
	return Start(scope).Addr, scope.End
}
