package graph_test

import (
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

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
				within := sqltest.FreezeStatistics(t, pool, dialect, "rd_graph_edges", "rd_graph_users", "rd_graph_updates", "rd_graph_receipts", "rd_graph_ties")
				g := must(db.Create(ctx, "g", settings))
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
