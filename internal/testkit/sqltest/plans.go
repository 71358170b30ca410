package sqltest

import (
	"database/sql"
	"testing"

	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// FreezeStatistics takes those of some tables of MySQL or PostgreSQL, and keeps them from being
// taken again. The pool must have one connection. within fails the test if work reads more than
// so many rows and index entries on that.
func FreezeStatistics(t *testing.T, pool *sql.DB, dialect sqlx.Dialect, tables ...string) (within func(what string, most int, work func())) {
	run := func(statement string) {
		if _, err := pool.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	for _, table := range tables {
		if dialect == sqlx.Postgres {
			run("ALTER TABLE " + table + " SET (autovacuum_enabled = false); ANALYZE " + table)
			run("SET cpu_tuple_cost = 1") // Or tables of a test's size are rightly scanned.
		} else {
			run("ALTER TABLE " + table + " STATS_AUTO_RECALC = 0")
			run("ANALYZE TABLE " + table)
		}
	}
	rowsRead := func() (n int) {
		query := "SELECT SUM(variable_value) FROM information_schema.session_status WHERE variable_name LIKE 'HANDLER_READ%'"
		if dialect == sqlx.Postgres {
			run("SELECT pg_stat_force_next_flush()")
			query = "SELECT (SELECT SUM(seq_tup_read) FROM pg_stat_user_tables) + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes)"
		}
		if err := pool.QueryRowContext(t.Context(), query).Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	return func(what string, most int, work func()) {
		t.Helper()
		before := rowsRead()
		work()
		if read := rowsRead() - before; read > most {
			t.Errorf("%s read %d rows, and should need under %d", what, read, most)
		}
	}
}
