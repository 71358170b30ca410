package blocklist_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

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
				within := sqltest.FreezeStatistics(t, pool, dialect, "rd_block_imported", "rd_block_retired", "rd_block_singles", "rd_block_changes",
					"rd_block_notes", "rd_block_batches", "rd_block_renewals", "rd_block_revisions")
				list := must(db.Create(ctx, "bans", settings))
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
