// Package sqltest gives tests and benchmarks real databases: SQLite files, and
// MariaDB and PostgreSQL servers on loopback. A server that is not installed
// fails the test, and under -short a test that needs one is skipped.
//
// Starting a server takes seconds, so New shares one among a package's tests,
// which for that need:
//
//	func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }
//
// Under the withsql command, all packages share the same two servers. So a test
// that stops a server, or changes more than its own database, calls Start.
package sqltest

import (
	"database/sql"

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

func must(t TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("sqltest: %s: %v", what, err)
	}
}
