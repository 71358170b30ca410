package formats_test

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
)

// hasRows reports whether there are any FROM what follows.
func (s *site) hasRows(from string) bool {
	var count int
	s.check(s.SQL.QueryRowContext(s.Context(), "SELECT COUNT(*) FROM "+from).Scan(&count))
	return count > 0
}

// cutSQLShort has a list or a graph for each way in which SQL can be ahead of Redis, or
// in the middle of a job.
func (s *site) cutSQLShort() {
	ctx := s.Context()
	for _, name := range []string{"unpublished", "staged", "published", "dropped", "dropping"} {
		must(s.lists.Create(ctx, name, blocklist.Settings{Authority: blocklist.SQL}))
		must(s.feed(name, 1, 5, nil).Commit(ctx))
	}
	s.banOnce("unpublished")
	s.cutShort("a revision unpublished", func() bool { return must(s.lists.List("unpublished").Info(ctx)).Unpublished > 0 }, func(p *site) {
		_, _ = p.lists.List("unpublished").Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"})
	})
	importer := s.earlier(time.Minute)
	_, _ = importer.feed("staged", 3, 110, func(int, int) { importer.kill() }).Commit(ctx)
	if !s.hasRows("rd_block_batches WHERE revision = 0") {
		s.Fatal("no import is staged")
	}
	s.cutShort("an import published", func() bool { return s.hasRows("rd_block_lists WHERE name = 'published' AND imported > 0") },
		func(p *site) { _, _ = p.feed("published", 3, 110, nil).Commit(ctx) })
	s.check(s.lists.Drop(ctx, "dropped"))
	s.cutShort("a list dropped in SQL alone", func() bool { return s.hasRows("rd_block_lists WHERE name = 'dropping' AND live_name IS NULL") },
		func(p *site) { _ = p.lists.Drop(ctx, "dropping") })

	for _, name := range []string{"social", "dropping"} {
		s.fillSmallGraph(name, graph.Settings{Authority: graph.SQL})
	}
	s.cutRemovalShort("social")
	must(s.graphs.Graph("social").Counts(ctx, "hub")) // The copy misses the next change.
	s.cutShort("a follow unpublished", func() bool { return s.hasRows("rd_graph_edges WHERE follower = 'unpublished'") },
		func(p *site) { _, _ = p.graphs.Graph("social").Follow(ctx, "unpublished", "hub") })
	s.cutShort("a graph dropped in SQL alone", func() bool { return s.hasRows("rd_graph_graphs WHERE live_name IS NULL") },
		func(p *site) { _ = p.graphs.Drop(ctx, "dropping") })
}

func (s *site) resumeSQL(content) {
	ctx := s.Context()
	s.repeatFollow("social")
	s.check(s.graphs.Drop(ctx, "dropping"))
	if err := s.lists.Drop(ctx, "dropping"); !errors.Is(err, blocklist.ErrNotFound) {
		s.check(err)
	}
	s.keepUpUntil("Redis to catch up", func() bool {
		blocked := func(list string, kind blocklist.Kind, value string) bool {
			return must(s.lists.List(list).Check(ctx, kind, value))[0].Blocked
		}
		return s.graphsAreSettled() && blocked("unpublished", blocklist.IP, "192.0.2.1") && blocked("published", blocklist.User, "100")
	})
	// The upkeep may have been stopped in the middle of copying the import.
	must(s.lists.List("published").Verify(ctx))
	s.repeatBan("unpublished")
}
