package blocklist_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// rowsRead counts the rows and index entries that a pool's one connection has read.
func rowsRead(t *testing.T, pool *sql.DB, dialect sqlx.Dialect) (n int) {
	query := "SELECT SUM(variable_value) FROM information_schema.session_status WHERE variable_name LIKE 'HANDLER_READ%'"
	if dialect == sqlx.Postgres {
		must(pool.Exec("SELECT pg_stat_force_next_flush()"))
		query = "SELECT (SELECT SUM(seq_tup_read) FROM pg_stat_user_tables) + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes)"
	}
	wantError(t, pool.QueryRow(query).Scan(&n), nil)
	return n
}

// Statistics that were taken before a list existed say that it has no rows.
func TestStaleStatisticsDoNotMakeSQLScan(t *testing.T) {
	t.Parallel()
	for _, dialect := range []sqlx.Dialect{sqlx.MySQL, sqlx.Postgres} {
		for _, earlier := range []int{0, 1500} {
			t.Run(fmt.Sprint(dialect, " after ", earlier), func(t *testing.T) {
				s, _ := alone(t, dialect)
				ctx, pool := t.Context(), s.database.Open()
				pool.SetMaxOpenConns(1)
				db, settings := s.open(func(o *blocklist.Options) { o.SQL = pool }), blocklist.Settings{Authority: blocklist.SQL}
				must(fill(must(db.Create(ctx, "earlier", settings)).Import(blocklist.ImportOptions{}), 0, earlier).Commit(ctx))
				for _, table := range []string{"imported", "retired", "singles", "changes", "notes", "batches", "renewals", "revisions"} {
					if dialect == sqlx.Postgres {
						must(pool.Exec("ALTER TABLE rd_block_" + table + " SET (autovacuum_enabled = false); ANALYZE rd_block_" + table))
					} else {
						must(pool.Exec("ALTER TABLE rd_block_" + table + " STATS_AUTO_RECALC = 0"))
						must(pool.Exec("ANALYZE TABLE rd_block_" + table))
					}
				}
				if dialect == sqlx.Postgres {
					must(pool.Exec("SET cpu_tuple_cost = 1")) // Or tables of this size are rightly scanned.
				}
				list := must(db.Create(ctx, "bans", settings))
				within := func(what string, most int, do func()) {
					before := rowsRead(t, pool, dialect)
					do()
					if read := rowsRead(t, pool, dialect) - before; read > most {
						t.Errorf("%s read %d rows, and should need under %d", what, read, most)
					}
				}
				const entries = 6000
				refresh := func(from int) func() {
					return func() {
						s.clock.pass(time.Minute)
						must(fill(list.Import(blocklist.ImportOptions{Source: "feed", Replace: true, For: time.Hour}), from, from+entries).Commit(ctx))
					}
				}
				within("an import", entries, refresh(0))
				within("a refresh", 4*entries, refresh(60))
				within("a replacement of a quarter", 10*entries, refresh(entries/4))
				within("bans", 10*500, func() {
					for i := range 10 {
						published(t)(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(entries/2 + i), Source: "feed"}))
					}
				})
				within("histories", 10*300, func() {
					for i := range 10 {
						must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.IP, Value: address(entries/2 + i)}))
					}
				})
				within("a listing", 3*entries, func() { must(list.Count(ctx, blocklist.Filter{})) })
			})
		}
	}
}
