package backup_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestRestoreOfManyTransactionsLeavesNothingOfOneThatWasStopped(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	const users = 104
	s.importBans(must(s.lists.Create(ctx, "many", blocklist.Settings{Authority: blocklist.SQL})), "feed", 0, 50)
	edges := must(s.graphs.Create(ctx, "many", graph.Settings{})).Import(graph.ImportOptions{})
	for n := range users * users {
		if n/users != n%users {
			s.check(edges.Add(graph.Change{Follower: fmt.Sprint(n / users), Followee: fmt.Sprint(n % users), At: epoch}))
		}
	}
	must(edges.Commit(ctx))
	// A graph's records are the same for both authorities, and Redis takes an import sooner.
	id := s.take(0).ID
	s.editManifest(id, `"authority": "redis",`, `"authority": "sql", "hot_followers": 100, "idle_after": 60000000000,`)
	s.editManifest(id, `"follows"`, `"in_sql": true, "follows"`)

	for _, dialect := range sqltest.Dialects {
		server := redistest.Start(t)
		target := s.elsewhere(server.Client(), in(dialect))
		target.server = server
		for _, stopAt := range []string{"list many", "graph many"} {
			stopped, stop := context.WithCancel(ctx)
			_, err := target.spied(func(command string) error {
				if strings.HasSuffix(command, stopAt+" "+id+" filled") {
					stop()
					return stopped.Err()
				}
				return nil
			}).Restore(stopped, backup.Request{})
			stop()
			s.refused(err, context.Canceled, "is unfinished")
		}
		equal(s, actions(target.restore(backup.Request{})), "kept created")
		equal(s, must(target.graphs.Graph("many").Verify(ctx)), graph.Verification{Users: users, Follows: users * (users - 1)})
		for table, want := range map[string]int{
			"block_lists": 1, "block_entries": 50, "block_audit": 50, "block_revisions": 2, "graph_graphs": 1, "graph_users": users, "graph_edges": users * (users - 1),
		} {
			equal(s, fmt.Sprint(table, target.countRows("rd_"+table)), fmt.Sprint(table, want))
		}
	}
}
