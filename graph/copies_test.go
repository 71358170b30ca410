package graph_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// redisOnly returns "g" in a process that has since lost its database, and so shows what Redis holds.
func (s *site) redisOnly() *graph.Graph {
	pool := s.database.Open()
	g := s.graph(func(o *graph.Options) { o.SQL = pool })
	must(g.Info(s.t.Context()))
	wantError(s.t, pool.Close(), nil)
	return g
}

func TestAFlushedRedisRefills(t *testing.T) {
	s, _ := alone(t, sqlx.MySQL)
	ctx, g := t.Context(), s.create(twoShards)
	followAll(t, g, longIDs(0, 200), []string{"star"})
	wantUser(t, g, "star", 0, 200)
	s.do("flushall")
	want(t, "a follow", must(g.Follow(ctx, "ann", "star")), graph.Outcome{Changed: true})
	wantUser(t, g, "star", 0, 201)
	wantUser(t, s.redisOnly(), "star", 0, 201)
	s.do("flushall")
	wantUser(t, s.graph(), "star", 0, 201)
	wantSound(t, g, 201)
	want(t, "the log", s.log(), "")
}

func TestAnyKeyOfACopyMayBeEvicted(t *testing.T) {
	s, _ := alone(t, sqlx.MySQL)
	ctx, g, fans := t.Context(), s.create(graph.Settings{}), longIDs(0, 700)
	followAll(t, g, fans, []string{"star"})
	wantUser(t, g, "star", 0, len(fans))
	for i, key := range s.keys("*") {
		s.do("del", key)
		want(t, "an unfollow without "+key, must(g.Unfollow(ctx, fans[i], "star")), graph.Outcome{Changed: true})
		wantUser(t, g, "star", 0, len(fans)-i-1)
		wantUser(t, g, "star", 0, len(fans)-i-1)
		wantUser(t, s.redisOnly(), "star", 0, len(fans)-i-1)
	}
}

func TestCopiesFromAnOldSnapshotAreNotRead(t *testing.T) {
	s, server := alone(t, sqlx.MySQL)
	ctx, g := t.Context(), s.create(graph.Settings{})
	must(g.Follow(ctx, "ann", "star"))
	wantUser(t, g, "star", 0, 1)
	s.do("save")
	must(g.Follow(ctx, "bob", "star"))
	wantSound(t, g, 2)
	server.Restart()
	wantUser(t, s.graph(), "star", 0, 2)
	wantUser(t, g, "star", 0, 2)

	// The snapshot may even be of an earlier graph of that name.
	for _, process := range []func() *graph.Graph{func() *graph.Graph { return s.graph() }, func() *graph.Graph { return g }} {
		s.do("save")
		wantError(t, s.open().Drop(ctx, "g"), nil)
		g = s.create(graph.Settings{})
		must(g.Follow(ctx, "cy", "star"))
		server.Restart()
		wantSound(t, process(), 1)
		wantUser(t, g, "star", 0, 1)
		wantUser(t, s.redisOnly(), "star", 0, 1)
	}
}

func TestSQLAnswersWhileRedisIsDown(t *testing.T) {
	s, server := alone(t, sqlx.MySQL)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	client := redis.NewClient(&redis.Options{Addr: proxy.Addr, ContextTimeoutEnabled: true, MaxRetries: -1})
	defer client.Close()
	direct, g := s.create(graph.Settings{}), s.openWith(client).Graph("g")
	must(g.Follow(ctx, "ann", "star"))
	wantUser(t, g, "star", 0, 1)
	proxy.Cut()

	outcome := must(g.Follow(ctx, "bob", "star"))
	want(t, "stored", outcome.Changed, true)
	wantError(t, outcome.Unpublished, graph.ErrTryAgain)
	wantUser(t, g, "star", 0, 2)
	want(t, "followees who follow", len(must(g.FolloweesWhoFollow(ctx, "bob", "ann"))), 0)
	wantUser(t, s.openWith(client).Graph("g"), "star", 0, 2)
	followAll(t, direct, []string{"cy"}, []string{"dee"})
	wantUser(t, direct, "cy", 1, 0)
	for range 2 { // The repeat changes nothing, and the copy is still behind.
		wantError(t, errorOf(g.Block(ctx, "dee", "cy")), graph.ErrOutcomeUnknown)
	}
	wantUser(t, g, "cy", 0, 0)

	s.open(withUpkeep)
	redistest.Eventually(t, "the upkeep", func() bool { return must(direct.Info(ctx)).Pending == 0 })
	wantUser(t, s.redisOnly(), "star", 0, 2)
	wantUser(t, direct, "cy", 0, 0)
}

func TestCopiesAnswerWhileSQLIsDown(t *testing.T) {
	s, _ := alone(t, "")
	ctx, database := t.Context(), sqltest.Start(t, sqlx.Postgres)
	s.database = database.New(t)
	g := s.create(graph.Settings{HotFollowers: 10})
	followAll(t, g, numbers(0, 30), []string{"star"})
	must(g.Common(ctx, "star", "7"))
	database.Kill()

	for _, g := range []*graph.Graph{g, s.graph()} {
		want(t, "the first page's total", must(g.Followers(ctx, "star", graph.Query{Limit: 5})).Total, 30)
		want(t, "a relation", must(g.Relations(ctx, "star", "7"))[0], graph.Relation{FollowedBy: s.now()})
		wantError(t, errorOf(g.Followers(ctx, "star", graph.Query{})), graph.ErrTryAgain)
		wantError(t, errorOf(g.Counts(ctx, "8")), graph.ErrTryAgain)
		wantError(t, errorOf(g.Follow(ctx, "ann", "star")), graph.ErrTryAgain)
	}
	database.Restart()
	redistest.Eventually(t, "a follow", func() bool { return errorOf(g.Follow(ctx, "ann", "star")) == nil })
	wantUser(t, g, "8", 1, 0)
	wantSound(t, g, 31)
}

func TestWhoeverAsksForRelationsGetsACopy(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, g, stars := t.Context(), s.create(graph.Settings{}), longIDs(0, 120)
	followAll(t, g, []string{"ann"}, stars) // The first of them is past the head.
	must(g.Mute(ctx, "ann", stars[0]))
	wantUser(t, g, stars[0], 0, 1)
	for _, g := range []*graph.Graph{g, s.redisOnly()} {
		want(t, "the relation", must(g.Relations(ctx, "ann", stars[0]))[0], graph.Relation{Following: s.now(), Muting: s.now()})
	}
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	s, _ := alone(t, sqlx.MySQL)
	ctx, g := t.Context(), s.create(graph.Settings{})
	must(g.Follow(ctx, "ann", "star"))
	wantUser(t, g, "star", 0, 1)
	for _, pool := range []*sql.DB{nil, sqltest.New(t, sqlx.SQLite).Open()} {
		db := s.open(func(o *graph.Options) { o.SQL = pool })
		stranger := db.Graph("g")
		for _, err := range []error{
			errorOf(stranger.Counts(ctx, "star")), errorOf(stranger.Follow(ctx, "bob", "star")), errorOf(stranger.Verify(ctx)),
			errorOf(db.Create(ctx, "g", graph.Settings{Authority: graph.SQL})), db.Drop(ctx, "g"),
		} {
			wantError(t, err, graph.ErrInvalid)
			if !strings.Contains(err.Error(), "--sql") {
				t.Fatalf("%q does not name the remedy", err)
			}
		}
	}
	wantUser(t, s.redisOnly(), "star", 0, 1)
}

func TestALoadMissesNoWrite(t *testing.T) {
	s, server := alone(t, sqlx.MySQL)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	writer, reader := s.create(graph.Settings{}), s.openWith(proxy.Client()).Graph("g")
	for name, meanwhile := range map[string]func(star string){
		"nothing more":           func(string) {},
		"the outbox emptied":     func(string) { must(writer.Verify(ctx)) },
		"the placeholder lost":   func(star string) { s.do("del", s.head(star)) },
		"a flush":                func(string) { s.do("flushall") },
		"another's load":         func(star string) { must(writer.Counts(ctx, star)) },
		"an import of many more": func(star string) { followAll(t, writer, append(numbers(0, 200), "bob"), []string{star}) },
	} {
		star := "star and " + name
		must(writer.Follow(ctx, "ann", star))
		held, release := proxy.Hold(having("\r\nfill\r\n"))
		read := make(chan graph.Counts)
		go func() { read <- must(reader.Counts(ctx, star)) }()
		<-held
		must(writer.Follow(ctx, "bob", star))
		must(writer.Unfollow(ctx, "ann", star))
		must(writer.Follow(ctx, "cy", star))
		meanwhile(star)
		release()
		followers := 2 + 200*strings.Count(name, "import")
		want(t, "the loader's followers of "+star, (<-read).Followers, followers)
		wantUser(t, reader, star, 0, followers)
		wantUser(t, s.redisOnly(), star, 0, followers)
	}
}

func TestIdleUsersLeaveRedis(t *testing.T) {
	s, _ := alone(t, sqlx.MySQL)
	ctx, g := t.Context(), s.create(graph.Settings{IdleAfter: time.Hour})
	followAll(t, g, longIDs(0, 200), []string{"busy", "idle"})
	want(t, "users who were only written to", len(s.keys("h*")), 0)
	must(g.Common(ctx, "busy", "idle"))
	want(t, "the idle one's keys", len(s.keys("?"+s.digest("idle")+"*")), 4)
	for range 3 {
		s.pass(30 * time.Minute)
		must(g.Counts(ctx, "busy"))
	}
	s.open(withUpkeep)
	redistest.Eventually(t, "the sweep", func() bool { return len(s.keys("?"+s.digest("idle")+"*")) == 0 })
	wantUser(t, s.redisOnly(), "busy", 0, 200)
	must(g.Follow(ctx, "ann", "idle"))
	wantUser(t, g, "idle", 0, 201)
}

func TestRedisHoldsTheNewestFollowersAndSQLTheRest(t *testing.T) {
	const hot = 40
	s, _ := alone(t, sqlx.MySQL)
	ctx, g, fans := t.Context(), s.create(graph.Settings{HotFollowers: hot}), numbers(0, 100)
	redisOnly := s.redisOnly()
	wantHeld := func(followers []string) {
		t.Helper()
		must(g.Counts(ctx, "star"))
		if len(followers) > hot*5/4+17 {
			wantError(t, errorOf(redisOnly.Followers(ctx, "star", graph.Query{Limit: hot*5/4 + 16})), graph.ErrInvalid)
		}
		first := must(redisOnly.Followers(ctx, "star", graph.Query{Limit: hot/2 - 1}))
		all := slices.Concat(first.Links, must(g.Followers(ctx, "star", graph.Query{Limit: 200, Cursor: first.Next})).Links)
		slices.Reverse(all)
		if !slices.Equal(ids(all), followers) || first.Total != len(followers) {
			t.Fatalf("of %d followers, the pages have %v", len(followers), ids(all))
		}
	}
	for i, fan := range fans {
		s.pass(time.Second)
		must(g.Follow(ctx, fan, "star"))
		if i >= hot {
			wantHeld(fans[:i+1])
		}
	}
	for i := len(fans) - 1; i >= hot; i-- {
		must(g.Unfollow(ctx, fans[i], "star"))
		wantHeld(fans[:i])
	}
}

func TestAChangeJoinsTheCallersTransaction(t *testing.T) {
	t.Parallel()
	for _, dialect := range sqltest.Dialects {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			t.Parallel()
			s, ctx := newSite(t, redistest.Start(t).Client(), dialect), t.Context()
			pool := s.database.Open()
			g := s.create(graph.Settings{}, func(o *graph.Options) { o.SQL = pool })
			must(g.Follow(ctx, "ann", "star")) // Only a user who has a row gets a copy.
			must(g.Unfollow(ctx, "ann", "star"))
			wantUser(t, g, "star", 0, 0)
			within := func(change graph.Change, end func(*sql.Tx) error) graph.Pending {
				tx := must(pool.BeginTx(ctx, nil))
				pending := must(g.ApplyIn(ctx, tx, change))
				want(t, "changed", pending.Changed, true)
				wantError(t, end(tx), nil)
				return pending
			}
			wantError(t, within(graph.Change{Follower: "ann", Followee: "star"}, (*sql.Tx).Rollback).Publish(ctx), nil)
			wantUser(t, g, "star", 0, 0)
			wantError(t, within(graph.Change{Follower: "ann", Followee: "star"}, (*sql.Tx).Commit).Publish(ctx), nil)
			wantUser(t, s.redisOnly(), "star", 0, 1)

			// One that is never published shows with the user's next change.
			within(graph.Change{Follower: "bob", Followee: "star"}, (*sql.Tx).Commit)
			must(g.Follow(ctx, "cy", "star"))
			wantUser(t, g, "star", 0, 3)

			must(g.Follow(ctx, "troll", "star"))
			wantError(t, within(graph.NewChange(graph.Block, "star", "troll"), (*sql.Tx).Rollback).Publish(ctx), nil)
			wantUser(t, g, "troll", 1, 0)
			wantError(t, within(graph.NewChange(graph.Block, "star", "troll"), (*sql.Tx).Commit).Publish(ctx), nil)
			wantUser(t, g, "troll", 0, 0)
			wantError(t, within(graph.NewChange(graph.Private, "vault", ""), (*sql.Tx).Commit).Publish(ctx), nil)
			want(t, "a request", within(graph.NewChange(graph.Follow, "troll", "vault"), (*sql.Tx).Commit).Requested, true)
			if dialect == sqlx.SQLite {
				tx := must(pool.BeginTx(ctx, nil))
				wantError(t, errorOf(must(s.open().Create(ctx, "alone", graph.Settings{})).ApplyIn(ctx, tx, graph.Change{Follower: "a", Followee: "b"})), graph.ErrInvalid)
				wantError(t, tx.Rollback(), nil)
				return
			}

			// The caller's snapshot is older than the very change that it repeats.
			tx := must(pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
			wantError(t, tx.QueryRow("SELECT COUNT(*) FROM rd_graph_edges").Scan(new(int)), nil)
			change := graph.Change{Follower: "dee", Followee: "star", ID: "click"}
			must(g.Apply(ctx, change))
			if pending, err := g.ApplyIn(ctx, tx, change); err != nil {
				wantError(t, err, graph.ErrTryAgain)
				wantError(t, tx.Rollback(), nil)
			} else {
				want(t, "the repeat", pending.Changed, true)
				want(t, "the same follow", must(g.ApplyIn(ctx, tx, graph.Change{Follower: "dee", Followee: "star"})).Changed, false)
				wantError(t, tx.Commit(), nil)
			}
			wantUser(t, g, "star", 0, 4)
			wantSound(t, g, 4)
		})
	}
}
