package formats_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

const everyFollow = "SELECT graph, follower, followee, since, followers_position FROM rd_graph_edges"

func (s *site) expectGraphsMigrated(follows []string) {
	ctx := s.Context()
	s.open()
	g := s.graphs.Graph("social")
	must(g.Info(ctx))
	if got := s.lines(everyFollow); !slices.Equal(got, follows) {
		s.Errorf("there are %d follows, and were %d, or they differ", len(got), len(follows))
	}
	must(g.Block(ctx, "hub", "unpublished"))
	if must(g.Follows(ctx, "unpublished", "hub")) {
		s.Error("a block has left a follow of version 1's")
	}
}

func TestTheMigrationOfGraphsErasesRemovedUsersAndStopsVersion1(t *testing.T) {
	for _, dialect := range sqltest.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			s := inVersion1(t, dialect)
			s.loadKeys(filepath.Join("testdata", "v1", string(dialect)+"-cut-short"))
			const removed = "rd_graph_users u JOIN rd_graph_graphs g ON g.id = u.graph WHERE live_name = 'social' AND u.id = '70000'"
			if !s.hasRows(removed) {
				t.Fatal("version 1 has kept no row of the removed user")
			}
			s.expectGraphsMigrated(s.lines(everyFollow))
			s.keepUpUntil("the erasure", func() bool {
				return !s.hasRows(removed) && !s.hasRows("rd_graph_graphs WHERE live_name = 'social' AND leftovers = 1")
			})
			// Version 1 reads these before it changes or loads a user, publishes an update, or saves an edge.
			for _, query := range []string{"following_position FROM rd_graph_edges", "side FROM rd_graph_updates", "id FROM rd_graph_removals"} {
				if _, err := s.SQL.ExecContext(t.Context(), "SELECT "+query); err == nil {
					t.Errorf("a running process of version 1 can select %s", query)
				}
			}
		})
	}
}

func TestMySQLsMigrationOfGraphsMayStopAtAnyStatement(t *testing.T) {
	t.Parallel()
	s := inVersion1(t, sqlx.MySQL)
	follows := s.lines(everyFollow)
	s.stopAtEachStatement("graph", must(graph.Migrations("mysql", "rd")))
	s.expectGraphsMigrated(follows)
}
