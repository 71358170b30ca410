package graph_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// versionOf returns zero for a user who has no row.
func versionOf(t *testing.T, pool *sql.DB, user string) (version int) {
	wantError(t, pool.QueryRow("SELECT COALESCE(MAX(version), 0) FROM rd_graph_users WHERE id = '"+user+"'").Scan(&version), nil)
	return version
}

func TestAnUpdateFromBeforeAnErasureReachesNoLaterCopy(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	g, slow := s.create(graph.Settings{}), s.openWith(proxy.Client()).Graph("g")
	must(slow.Follow(ctx, "ann", "bob"))
	held, release := proxy.Hold(having("star"))
	done := make(chan graph.Outcome)
	go func() { done <- must(slow.Follow(ctx, "ann", "star")) }()
	<-held
	must(g.Remove(ctx, "ann", nil))
	must(g.Follow(ctx, "ann", "cy"))
	wantUser(t, g, "ann", 1, 0)
	release()
	<-done
	wantUser(t, g, "ann", 1, 0)
	wantSound(t, g, 1)
}

func TestNeitherARepeatNorAReadBringsAnErasedIDBack(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, g := t.Context(), s.create(graph.Settings{})
	change := graph.Change{Follower: "ann", Followee: "star", ID: "click"}
	must(g.Apply(ctx, change))
	wantUser(t, g, "ann", 1, 0)
	must(g.Remove(ctx, "ann", nil))
	must(g.Apply(ctx, change))
	wantUser(t, g, "ann", 0, 0)
	want(t, "copies", len(s.keys("h*")), 0)
	var rows int
	wantError(t, s.database.Open().QueryRow("SELECT COUNT(*) FROM rd_graph_users WHERE id = 'ann'").Scan(&rows), nil)
	want(t, "rows", rows, 0)
}

// Each of these commits after the caller's snapshot was taken. The caller's change must heed it, or fail.
func TestACallersOldSnapshotBreaksNoRule(t *testing.T) {
	t.Parallel()
	for _, dialect := range sqltest.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			s, ctx := newSite(t, redistest.Start(t).Client(), dialect), t.Context()
			pool := s.database.Open()
			g := s.create(graph.Settings{}, func(o *graph.Options) { o.SQL = pool })
			levels := []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}
			if dialect == sqlx.SQLite {
				levels = []sql.IsolationLevel{sql.LevelDefault}
			}
			users := 0
			for _, level := range levels {
				// followAfter has one new user follow another, and reports whether that was committed.
				followAfter := func(before, meanwhile func(a, b string)) (a, b string, committed bool) {
					users++
					a, b = fmt.Sprint("a", users), fmt.Sprint("b", users)
					before(a, b)
					tx := must(pool.BeginTx(ctx, &sql.TxOptions{Isolation: level}))
					wantError(t, tx.QueryRow("SELECT COUNT(*) FROM rd_graph_migrations").Scan(new(int)), nil)
					meanwhile(a, b)
					pending, err := g.ApplyIn(ctx, tx, graph.Change{Follower: a, Followee: b})
					if err != nil {
						if !errors.Is(err, graph.ErrBlocked) && !errors.Is(err, graph.ErrTryAgain) {
							t.Fatal(err)
						}
						wantError(t, tx.Rollback(), nil)
						return a, b, false
					}
					wantError(t, tx.Commit(), nil)
					wantError(t, pending.Publish(ctx), nil)
					return a, b, true
				}
				known := func(a, b string) { followAll(t, g, []string{a, b}, []string{"star"}) }
				for _, before := range []func(a, b string){func(_, _ string) {}, known} {
					_, _, committed := followAfter(before, func(a, b string) { must(g.Block(ctx, b, a)) })
					want(t, "a follow past a block", committed, false)

					a, b, _ := followAfter(before, func(_, b string) { must(g.Apply(ctx, graph.Change{Action: graph.Private, Follower: b})) })
					want(t, "a follow of a private account", must(g.Follows(ctx, a, b)), false)

					erased := 0
					a, _, committed = followAfter(before, func(a, _ string) {
						followAll(t, g, []string{a}, numbers(0, 3))
						erased = versionOf(t, pool, a)
						must(g.Remove(ctx, a, nil))
					})
					if version := versionOf(t, pool, a); committed && version <= erased {
						t.Errorf("at %v, an id that was erased at version %d is back at %d", level, erased, version)
					}
				}
			}
			want(t, "repairs", must(g.Verify(ctx)).Repaired(), 0)
		})
	}
}

func TestVerifyTakesInBlocksThatWereAddedByHand(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, g := t.Context(), s.create(graph.Settings{})
	followAll(t, g, []string{"ann", "bob"}, []string{"star"})
	wantUser(t, g, "star", 0, 2)
	for _, tie := range []string{"'star', 'ann', 'block'", "'bob', 'star', 'request'", "'star', 'star', 'private'"} {
		must(s.database.Open().Exec("INSERT INTO rd_graph_ties SELECT id, " + tie + ", 1000, '', '' FROM rd_graph_graphs"))
	}
	want(t, "the verification", must(g.Verify(ctx)), graph.Verification{Users: 3, Follows: 1, Blocks: 1, Private: 1, Halves: 3, Counts: 5, Forbidden: 2})
	want(t, "the relation", must(g.Relations(ctx, "ann", "star"))[0], graph.Relation{BlockedBy: time.Unix(1000, 0).UTC(), Private: true})
	wantUser(t, g, "star", 0, 1)
	wantSound(t, g, 1)
}

func TestARemovalErasesTheIDFromCopiesOfAPastEpoch(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, g := t.Context(), s.create(graph.Settings{})
	followAll(t, g, []string{"ann", "bob"}, []string{"star"})
	must(g.Remove(ctx, "bob", nil)) // It has swept, so no sweep is due.
	wantUser(t, g, "star", 0, 1)
	s.do("save")
	server.Restart()
	next := s.graph()
	must(next.Info(ctx))
	// Another process has taken the sweep of the new epoch, and died.
	s.do("hset", strings.TrimSuffix(s.keys(".marker")[0], "marker")+"state", "sweep", s.now().Add(time.Minute).Unix())
	must(next.Remove(ctx, "ann", nil))
	want(t, "copies", len(s.keys("h*")), 0)
}

func TestAnImportThatIsKilledBetweenTransactionsKeepsLiveChanges(t *testing.T) {
	s, _ := alone(t, sqlx.MySQL)
	g, fans, stars := s.create(graph.Settings{}), numbers(1000, 1210), numbers(0, 100)
	run := func(ctx context.Context, progress func(done, total int)) (graph.ImportReport, error) {
		im := g.Import(graph.ImportOptions{Progress: progress})
		for _, fan := range fans {
			for _, star := range stars {
				wantError(t, im.Add(graph.Change{Follower: fan, Followee: star}), nil)
			}
		}
		return im.Commit(ctx)
	}
	killed, kill := context.WithCancel(t.Context())
	defer kill()
	first, err := run(killed, func(int, int) { kill() })
	wantError(t, err, context.Canceled)
	wantUser(t, g, "0", 0, first.Followed/len(stars))

	must(g.Block(t.Context(), "0", fans[0]))
	must(g.Block(t.Context(), "0", fans[len(fans)-1]))
	must(g.Follow(t.Context(), "live", "0"))
	second := must(run(t.Context(), nil))
	want(t, "blocked", second.Blocked, 2)
	want(t, "followed", first.Followed+second.Followed, len(fans)*len(stars)-1)
	wantUser(t, g, "0", 0, len(fans)-1)
	wantSound(t, g, len(fans)*len(stars)-1)
}
