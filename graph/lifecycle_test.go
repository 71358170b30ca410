package graph_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// wantNothingLeft fails if Redis has a key of the graph "g", or SQL a row of any.
func (s *site) wantNothingLeft() {
	s.t.Helper()
	want(s.t, "keys", strings.Join(s.keys("*"), " "), "")
	if s.database == nil {
		return
	}
	pool := s.database.Open()
	defer pool.Close()
	for _, table := range []string{"edges", "ties", "users", "updates", "notices", "receipts", "erasures"} {
		want(s.t, table, cells(s.t, pool, "SELECT COUNT(*) FROM rd_graph_"+table)[0], "0")
	}
}

func TestCreateAndDrop(t *testing.T) {
	t.Parallel()
	for _, dialect := range append([]sqlx.Dialect{""}, sqltest.Dialects...) {
		t.Run("on "+string(dialect), func(t *testing.T) {
			s, _ := alone(t, dialect)
			ctx, db := t.Context(), s.open()
			wantError(t, errorOf(db.Graph("g").Follow(ctx, "ann", "star")), graph.ErrNotFound)
			together(3, func(int) { s.create(twoShards) })
			g := s.graph()
			wantError(t, errorOf(db.Create(ctx, "g", graph.Settings{MaxFollowing: 5})), graph.ErrInvalid)
			want(t, "graphs", strings.Join(must(db.Graphs(ctx)), " "), "g")
			followAll(t, g, numbers(0, s.fewerOnSQLite(50)), numbers(100, 145))
			must(g.Apply(ctx, graph.Change{Follower: "ann", Followee: "star", ID: "click"}))
			wantUser(t, g, "star", 0, 1)

			wantError(t, db.Drop(ctx, "g"), nil)
			wantError(t, errorOf(g.Counts(ctx, "star")), graph.ErrNotFound)
			wantError(t, db.Drop(ctx, "g"), graph.ErrNotFound)
			want(t, "graphs", len(must(db.Graphs(ctx))), 0)
			s.wantNothingLeft()

			// A process that slept through a drop uses the new graph.
			sleeper := s.create(twoShards)
			must(sleeper.Follow(ctx, "ann", "star"))
			wantError(t, db.Drop(ctx, "g"), nil)
			s.create(graph.Settings{})
			must(sleeper.Follow(ctx, "bob", "star"))
			wantUser(t, g, "star", 0, 1)
			want(t, "the log", s.log(), "")
		})
	}
}

// cutShort runs a job again and again, each time cut off one request later, until it
// succeeds. It calls check after every run.
func (s *site) cutShort(server *redistest.Server, job func(context.Context, *graph.DB) error, check func()) {
	for allowed, done := 0, false; !done; allowed++ {
		proxy, sent := redistest.StartProxy(s.t, server.Addr), 0
		db := s.openWith(proxy.Client())
		ctx, cancel := context.WithCancel(s.t.Context())
		held, _ := proxy.Hold(func([]byte) bool { sent++; return sent > allowed })
		go func() {
			select {
			case <-held:
				cancel()
				proxy.Cut()
			case <-ctx.Done():
			}
		}()
		done = job(ctx, db) == nil
		cancel()
		check()
	}
}

func TestACreateOrADropThatIsCutShortIsFinished(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		ctx, db, settings := t.Context(), s.open(), twoShards
		if s.database != nil {
			settings.Authority = graph.SQL
		}
		fill := func() {
			g := must(db.Create(ctx, "g", settings))
			must(g.Follow(ctx, "ann", "star"))
			wantUser(t, g, "star", 0, 1)
		}
		s.cutShort(server, func(ctx context.Context, db *graph.DB) error { return errorOf(db.Create(ctx, "g", settings)) }, func() {
			fill()
			wantError(t, db.Drop(ctx, "g"), nil)
		})
		fill()
		s.cutShort(server, func(ctx context.Context, db *graph.DB) error { return db.Drop(ctx, "g") }, func() {
			if err := db.Drop(ctx, "g"); err != nil {
				wantError(t, err, graph.ErrNotFound)
			}
			s.wantNothingLeft()
			fill()
		})

		// The registry can be lost too, after SQL has let the graph go.
		s.do("del", "rd:g:{graphs}")
		if s.database != nil {
			must(s.database.Open().Exec("UPDATE rd_graph_graphs SET live_name = NULL"))
		} else {
			wantError(t, errorOf(s.open().Create(ctx, "g", settings)), graph.ErrDamaged)
		}
		wantError(t, db.Drop(ctx, "g"), nil)
		s.wantNothingLeft()
	})
}

func TestTheDefaultGraphIsMadeByItsFirstFollow(t *testing.T) {
	s, _ := alone(t, "")
	ctx, db := t.Context(), s.open()
	g := db.Graph(graph.DefaultGraph)
	wantUser(t, g, "ann", 0, 0)
	want(t, "an unfollow", must(g.Unfollow(ctx, "ann", "bob")).Changed, false)
	want(t, "a removal", must(g.Remove(ctx, "ann", nil)), 0)
	results, _ := db.Graph("other").ApplyEach(ctx, graph.NewChange(graph.Follow, "ann", "bob"))
	wantError(t, results[0].Err, graph.ErrNotFound)
	want(t, "keys", must(s.client.DBSize(ctx).Result()), 0)
	must(g.Follow(ctx, "ann", "bob"))
	want(t, "settings", must(g.Info(ctx)).Settings, graph.Settings{Authority: graph.Redis, MaxFollowing: 50_000, Shards: 1})
	wantError(t, db.Close(), nil)
	wantError(t, errorOf(g.Counts(ctx, "ann")), graph.ErrInvalid)
}

func TestBadSettingsAreRefused(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, db := t.Context(), s.open()
	for _, settings := range []graph.Settings{
		{Authority: "mysql"}, {MaxFollowing: -1}, {MaxFollowing: 100_001}, {Shards: -1}, {Shards: 129}, {HotFollowers: 5},
		{Authority: graph.SQL, HotFollowers: -1}, {Authority: graph.SQL, IdleAfter: time.Second},
	} {
		wantError(t, errorOf(db.Create(ctx, "g", settings)), graph.ErrInvalid)
	}
	wantError(t, errorOf(db.Create(ctx, "a{b}", graph.Settings{})), graph.ErrInvalid)
	want(t, "graphs", len(must(db.Graphs(ctx))), 0)

	s.do("hset", "rd:g:{graphs}", "g", `{"format":2}`)
	wantError(t, errorOf(db.Graph("g").Counts(ctx, "ann")), graph.ErrDamaged)
}

func TestAnAdministratorCanMakeTheTables(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	noMigrate := func(o *graph.Options) { o.NoMigrate = true }
	wantError(t, errorOf(s.open(noMigrate).Create(t.Context(), "g", graph.Settings{Authority: graph.SQL})), graph.ErrInvalid)
	must(s.database.Open().Exec(must(graph.Migrations("sqlite", ""))))
	must(s.create(graph.Settings{}, noMigrate).Follow(t.Context(), "ann", "bob"))
}
