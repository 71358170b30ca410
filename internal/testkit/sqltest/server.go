package sqltest

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/localredis/serverbin"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

const (
	// patience is generous, since it only ends tests that have already failed.
	patience = 2 * time.Minute
	nobody   = 65534
)

// Server is one real server process. Its methods are safe for concurrent use.
type Server struct {
	// Addr is the server's host:port, which stays the same across restarts.
	Addr string

	t      TB
	engine *engine // nil for SQLite
	dir    string
	args   []string
	user   *syscall.Credential // nil for our own
	admin  *sql.DB

	mu   sync.Mutex
	proc *testproc.Process
}

// Start starts a private server that syncs each commit to disk, and ends at
// cleanup. args are further arguments for it. SQLite has no process to Kill.
// Under -short it skips a test of any other dialect.
func Start(t TB, dialect sqlx.Dialect, args ...string) *Server {
	t.Helper()
	if dialect == sqlx.SQLite {
		return &Server{t: t}
	}
	testproc.SkipIfShort(t, engines[dialect].name)
	return start(t, dialect, args)
}

func start(t TB, dialect sqlx.Dialect, args []string) *Server {
	t.Helper()
	port := testproc.ReservePort(t)
	s := &Server{t: t, engine: engines[dialect], Addr: net.JoinHostPort(testproc.Loopback, port)}

	// TempDir's may be closed to other users, and too long for a socket's path.
	var err error
	s.dir, err = os.MkdirTemp("", "sqltest")
	must(t, "make a folder", err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	if s.engine.refusesRoot && os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, "hand over the folder", os.Chown(s.dir, nobody, nobody))
	}

	initArgs, serveArgs := s.engine.args(s.dir, port)
	s.args = slices.Concat(serveArgs, args)
	if output, err := s.command(s.engine.initializer, initArgs).CombinedOutput(); err != nil {
		t.Fatalf("sqltest: %s: %v\n%s", s.engine.initializer, err, output)
	}
	t.Cleanup(s.Kill)
	s.connect()
	s.Restart()
	return s
}

// connect opens the pool that creates databases.
func (s *Server) connect() {
	s.t.Helper()
	var err error
	s.admin, err = sqlurl.Open(s.url(s.engine.adminDatabase))
	must(s.t, "open the server", err)
	s.admin.SetMaxIdleConns(0) // None goes stale in a restart.
	s.t.Cleanup(func() { s.admin.Close() })
}

func (s *Server) command(name string, args []string) *exec.Cmd {
	s.t.Helper()
	program, ok := find(name)
	if !ok {
		s.t.Fatalf("sqltest: %s is not installed; run %s", name, s.engine.installer)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, startEnv
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

func (s *Server) url(database string) string {
	return fmt.Sprintf(s.engine.urlFormat, s.Addr, database)
}

// New returns a new database on the server.
func (s *Server) New(t TB) *Database {
	t.Helper()
	if s.engine == nil {
		return &Database{URL: "sqlite:" + filepath.Join(t.TempDir(), "test.db"), t: t}
	}
	name := fmt.Sprintf("test%016x", rand.Uint64()) // Other processes may use the server too.
	_, err := s.admin.Exec("CREATE DATABASE " + name)
	must(t, "create a database", err)
	return &Database{URL: s.url(name), t: t}
}

// Kill crashes the server, if it is running, and waits until it has gone.
func (s *Server) Kill() {
	s.t.Helper()
	if s.engine == nil {
		s.t.Fatalf("sqltest: SQLite has no server to kill")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proc != nil {
		_ = s.proc.Signal(s.engine.crash) // It may have ended already.
		<-s.proc.Exited()
	}
}

// Restart kills the server if it is running, starts it on the same port and
// folder, and returns once it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()

	logPath := filepath.Join(s.dir, "server.log")
	var err error
	s.proc, err = testproc.StartLogged(s.command(s.engine.server, s.args), logPath)
	must(s.t, "start a server", err)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err = s.admin.Ping()
		if err == nil {
			return
		}
		if !s.proc.Running() || time.Now().After(deadline) {
			s.t.Fatalf("sqltest: the server at %s did not start: %v\n%s", s.Addr, err, serverbin.LogTail(logPath))
		}
	}
}
