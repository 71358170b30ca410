// Package sqltest gives tests and benchmarks real databases: SQLite files, and
// MariaDB and PostgreSQL servers on loopback. A server that is not installed
// fails the test.
//
// Starting a server takes seconds, so New shares one among a package's tests,
// which for that need:
//
//	func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }
package sqltest

import (
	"database/sql"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// TB is the part of testing.TB that this package needs.
type TB = testproc.TB

// Dialects lists every dialect.
var Dialects = []sqlx.Dialect{sqlx.SQLite, sqlx.MySQL, sqlx.Postgres}

// Database is a database that was empty at first, and a user with all rights.
type Database struct {
	// URL is in the form that --sql takes.
	URL string

	t TB
}

// Open returns a new pool, which is closed at cleanup.
func (d *Database) Open() *sql.DB {
	d.t.Helper()
	db, err := sqlurl.Open(d.URL)
	must(d.t, "open a database", err)
	d.t.Cleanup(func() { db.Close() })
	return db
}

// New returns a new database on the dialect's shared server, which does not
// sync to disk and is started at first use.
func New(t TB, dialect sqlx.Dialect) *Database {
	t.Helper()
	if dialect == sqlx.SQLite {
		return Start(t, dialect).New(t)
	}
	if shared[dialect] == nil {
		t.Fatalf("sqltest: no shared %s server; call sqltest.Main from TestMain", dialect)
	}
	return shared[dialect].get(t, dialect).New(t)
}

// Main runs m, a *testing.M, then stops the shared servers and removes their
// folders. It returns m's exit code.
func Main(m interface{ Run() int }) int {
	shared = map[sqlx.Dialect]*sharedServer{sqlx.MySQL: {}, sqlx.Postgres: {}}
	defer func() {
		for _, s := range shared {
			for _, cleanup := range slices.Backward(s.cleanups) {
				cleanup()
			}
		}
	}()
	return m.Run()
}

var shared map[sqlx.Dialect]*sharedServer

// sharedServer is the TB of a server that outlasts the test which starts it.
type sharedServer struct {
	TB
	once     sync.Once
	server   *Server
	cleanups []func()
}

func (s *sharedServer) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *sharedServer) get(t TB, dialect sqlx.Dialect) *Server {
	t.Helper()
	s.once.Do(func() {
		s.TB = t
		s.server = start(s, dialect, engines[dialect].volatile)
	})
	if s.server == nil {
		t.Fatalf("sqltest: the shared %s server did not start, as an earlier test says; to install it, run %s", dialect, engines[dialect].installer)
	}
	return s.server
}

func must(t TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("sqltest: %s: %v", what, err)
	}
}
