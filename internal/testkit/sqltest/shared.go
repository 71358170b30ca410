package sqltest

import (
	"os"
	"sync"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// New returns a new database on the dialect's shared server, which does not sync
// to disk. Under -short it skips a test of any dialect but SQLite.
func New(t TB, dialect sqlx.Dialect) *Database {
	t.Helper()
	if dialect == sqlx.SQLite {
		return Start(t, dialect).New(t)
	}
	testproc.SkipIfShort(t, engines[dialect].name)
	if shared[dialect] == nil {
		t.Fatalf("sqltest: no shared %s server; call sqltest.Main from TestMain", dialect)
	}
	return shared[dialect].get(t, dialect).New(t)
}

// Main runs m, a *testing.M, then stops the servers that New started and removes
// their folders. It returns m's exit code.
func Main(m interface{ Run() int }) int {
	shared = map[sqlx.Dialect]*sharedServer{sqlx.MySQL: {}, sqlx.Postgres: {}}
	for _, s := range shared {
		defer s.scope.End()
	}
	return m.Run()
}

// Share starts a MariaDB and a PostgreSQL server, which end at cleanup. It returns
// the entries of the environment that make New use them in other processes.
func Share(t TB) (env []string) {
	t.Helper()
	for dialect, engine := range engines {
		env = append(env, engine.addrVariable+"="+start(t, dialect, engine.volatile).Addr)
	}
	return env
}

var shared map[sqlx.Dialect]*sharedServer

// sharedServer is the TB of a server that outlasts the test which first needs it.
type sharedServer struct {
	TB
	scope  testproc.Scope
	once   sync.Once
	server *Server
}

func (s *sharedServer) Cleanup(cleanup func()) { s.scope.Cleanup(cleanup) }

// get returns the server that Share started in another process, or else starts one.
func (s *sharedServer) get(t TB, dialect sqlx.Dialect) *Server {
	t.Helper()
	engine := engines[dialect]
	s.once.Do(func() {
		s.TB = t
		addr := os.Getenv(engine.addrVariable)
		if addr == "" {
			s.server = start(s, dialect, engine.volatile)
			return
		}
		s.server = &Server{t: s, engine: engine, Addr: addr}
		s.server.connect()
	})
	if s.server == nil {
		t.Fatalf("sqltest: the shared %s server did not start, as an earlier test says; to install it, run %s", engine.name, engine.installer)
	}
	return s.server
}
