package graph_test

import (
	"database/sql"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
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

// Statistics that were taken before a graph existed say that it has no rows.
func TestStaleStatisticsDoNotMakeSQLScan(t *testing.T) {
	t.Parallel()
	for _, dialect := range []sqlx.Dialect{sqlx.MySQL, sqlx.Postgres} {
		for _, earlier := range []int{0, 1500} {
			t.Run(fmt.Sprint(dialect, " after ", earlier), func(t *testing.T) {
				t.Parallel()
				s, ctx := newSite(t, redistest.Start(t).Client(), dialect), t.Context()
				pool := s.database.Open()
				pool.SetMaxOpenConns(1)
				db := s.open(func(o *graph.Options) { o.SQL = pool })
				settings := graph.Settings{Authority: graph.SQL, HotFollowers: 2}
				muteAll := func(g *graph.Graph, users []string) {
					var changes []graph.Change
					for _, user := range users {
						changes = append(changes, graph.NewChange(graph.Mute, "3", user))
					}
					must(g.ApplyEach(ctx, changes...))
				}
				first := must(db.Create(ctx, "earlier", settings))
				followAll(t, first, numbers(0, earlier), []string{"star"})
				muteAll(first, numbers(10, earlier/3))
				for _, table := range []string{"edges", "users", "updates", "receipts", "ties"} {
					if dialect == sqlx.Postgres {
						must(pool.Exec("ALTER TABLE rd_graph_" + table + " SET (autovacuum_enabled = false); ANALYZE rd_graph_" + table))
					} else {
						must(pool.Exec("ALTER TABLE rd_graph_" + table + " STATS_AUTO_RECALC = 0"))
						must(pool.Exec("ANALYZE TABLE rd_graph_" + table))
					}
				}
				if dialect == sqlx.Postgres {
					must(pool.Exec("SET cpu_tuple_cost = 1")) // Or tables of this size are rightly scanned.
				}
				g := must(db.Create(ctx, "g", settings))
				within := func(what string, most int, do func()) {
					before := rowsRead(t, pool, dialect)
					do()
					if read := rowsRead(t, pool, dialect) - before; read > most {
						t.Errorf("%s read %d rows, and should need under %d", what, read, most)
					}
				}
				const edges = 2000
				within("an import", 30*edges, func() { followAll(t, g, numbers(0, edges), []string{"star"}) })
				within("mutes", 30*500, func() { muteAll(g, numbers(10, 510)) })
				within("pages of mutes", 100, func() { must(g.Mutes(ctx, "3", graph.Query{Limit: 5})) })
				within("follows", 40*50, func() {
					for i := range 40 {
						must(g.Apply(ctx, graph.Change{Follower: strconv.Itoa(i), Followee: "other", ID: "x"}))
					}
				})
				within("loads and deep pages", 20*100, func() {
					page := must(g.Followers(ctx, "star", graph.Query{Limit: 2}))
					for i := range 20 {
						page = must(g.Followers(ctx, "star", graph.Query{Limit: 2, Cursor: page.Next}))
						must(g.Counts(ctx, strconv.Itoa(10+i)))
					}
				})
				within("relations", 2000, func() { must(g.Relations(ctx, "star", numbers(100, 300)...)) })
				within("relations with mutes", 2000, func() { must(g.Relations(ctx, "3", numbers(100, 300)...)) })
				within("counts", 1000, func() { must(g.CountsEach(ctx, numbers(100, 300)...)) })
				within("samples", 1000, func() { must(g.FolloweesWhoFollowEach(ctx, "1", 3, "star", "other", "2")) })
				within("an export", 4*edges+500, func() { wantError(t, g.Export(ctx, io.Discard), nil) })
				within("a removal", 50*edges, func() { must(g.Remove(ctx, "star", nil)) })
			})
		}
	}
}
