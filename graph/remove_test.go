package graph_test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestARemovedIDIsNowhere(t *testing.T) {
	forEachVariant(t, 0, func(t *testing.T, s *site, g *graph.Graph) {
		ctx, leavers := t.Context(), []string{"ada@example.org", "8123456789012345677", "123e4567-e89b-12d3-a456-426614174000"}
		// The first has a list in pieces, and is in another's.
		fans := longIDs(0, 150)
		followAll(t, g, append(fans, "star"), leavers[:1])
		followAll(t, g, leavers, []string{"star"})
		s.pass(time.Second)
		followAll(t, g, fans, []string{"star"})
		must(g.SetPrivate(ctx, "vault", true))
		for _, leaver := range leavers {
			must(g.Follow(ctx, "fan", leaver))
			must(g.Counts(ctx, leaver))
			for i, c := range []graph.Change{
				graph.NewChange(graph.Private, leaver, ""), graph.NewChange(graph.Follow, "asker", leaver), graph.NewChange(graph.Follow, leaver, "vault"),
				graph.NewChange(graph.Block, leaver, "pest"), graph.NewChange(graph.Block, "foe", leaver),
				graph.NewChange(graph.Mute, leaver, "bore"), graph.NewChange(graph.Mute, "critic", leaver),
				// These leave nothing but traces.
				graph.NewChange(graph.Follow, leaver, "fad"), graph.NewChange(graph.Unfollow, leaver, "fad"),
			} {
				c.ID = fmt.Sprint(leaver, i)
				want(t, fmt.Sprint(c), must(g.Apply(ctx, c)).Changed, true)
			}
		}
		stayers := []string{"star", "fan", "asker", "vault", "pest", "foe", "bore", "critic", "fad", fans[0]}
		for _, user := range stayers {
			must(g.Followers(ctx, user, graph.Query{})) // Under SQL, this loads a copy.
		}

		before := s.dump()
		for i, leaver := range leavers {
			want(t, "a trace of "+leaver+" at first", traceOf(leaver, before) != "", true)
			want(t, "follows ended", must(g.Remove(ctx, leaver, nil)), []int{len(fans) + 3, 2, 2}[i])
			want(t, "a trace of "+leaver, traceOf(leaver, s.dump()), "")
		}
		for _, leaver := range leavers {
			for _, relation := range must(g.Relations(ctx, leaver, "star", "fan", "asker", "pest", "foe", "bore", leaver)) {
				want(t, "a relation", relation, graph.Relation{})
			}
			wantUser(t, g, leaver, 0, 0)
		}
		found := must(g.Verify(ctx))
		want(t, "what is left", found, graph.Verification{Users: found.Users, Follows: int64(len(fans)), Private: 1})
		after := s.dump()
		for _, leaver := range leavers {
			want(t, "a trace that reads left of "+leaver, traceOf(leaver, after), "")
		}
	})
}

func TestTheUpkeepSparesAnIDThatWasRemovedAndReusedWhileItWasBusy(t *testing.T) {
	s, server := alone(t, "")
	ctx, g, proxy := t.Context(), s.create(graph.Settings{}), redistest.StartProxy(t, server.Addr)
	abandon := func(users ...string) {
		for _, user := range users {
			must(g.Follow(ctx, user, "star"))
			cut, cancel := context.WithCancel(ctx)
			wantError(t, errorOf(g.Remove(cut, user, func(int, int) { cancel() })), graph.ErrTryAgain)
		}
		s.pass(time.Minute)
	}
	finished := func() bool { return len(must(g.Info(ctx)).Removing) == 0 }
	abandon("leaver-a", "leaver-b")
	var tookA atomic.Bool
	held, release := proxy.Hold(func(request []byte) bool {
		tookA.CompareAndSwap(false, having("leaver-a")(request))
		return having("leaver-")(request)
	})
	s.openWith(proxy.Client(), withUpkeep)
	<-held
	other := map[bool]string{true: "leaver-b", false: "leaver-a"}[tookA.Load()]
	must(g.Remove(ctx, other, nil))
	must(g.SetPrivate(ctx, other, true))
	release()
	abandon("next") // This is for a later round, and so shows that the first is over.
	redistest.Eventually(t, "the upkeep", finished)
	want(t, "private", must(g.IsPrivate(ctx, other)), true)
}

// traceOf returns the name of a key or a table that has an id, as text or packed, or "".
func traceOf(id string, dump map[string]string) string {
	packed := string(must(follow.ParseUser(id)))[1:]
	for name, content := range dump {
		for _, form := range []string{id, packed, hex.EncodeToString([]byte(packed))} {
			if strings.Contains(name+content, form) {
				return name
			}
		}
	}
	return ""
}

// dump returns the content of every key and every table.
func (s *site) dump() map[string]string {
	// DUMP would compress.
	const everything = `
		local reads = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1}, zset = {'ZRANGE', 0, -1}}
		if redis.call('TYPE', KEYS[1]).ok == 'stream' then
			return cjson.encode(redis.call('XRANGE', KEYS[1], '-', '+'))
		end
		local read = reads[redis.call('TYPE', KEYS[1]).ok]
		local content = redis.call(read[1], KEYS[1], unpack(read, 2))
		return type(content) == 'table' and table.concat(content, ' ') or content`
	var mu sync.Mutex
	dump := map[string]string{}
	ofServer := func(ctx context.Context, server *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range must(server.Keys(ctx, "*").Result()) {
			dump[key] = must(server.Eval(ctx, everything, []string{key}).Text())
		}
		return nil
	}
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		wantError(s.t, cluster.ForEachMaster(s.t.Context(), ofServer), nil)
	} else {
		wantError(s.t, ofServer(s.t.Context(), s.client.(*redis.Client)), nil)
	}
	if s.database == nil {
		return dump
	}
	db := s.database.Open()
	for _, table := range cells(s.t, db, listTables[s.dialect]) {
		dump[table] = strings.Join(cells(s.t, db, "SELECT * FROM "+table), " ")
	}
	return dump
}

var listTables = map[sqlx.Dialect]string{
	sqlx.SQLite:   "SELECT name FROM sqlite_master WHERE type = 'table'",
	sqlx.MySQL:    "SHOW TABLES",
	sqlx.Postgres: "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
}

// cells returns every value of every row of a query.
func cells(t testing.TB, db *sql.DB, query string) (values []string) {
	rows := must(db.QueryContext(t.Context(), query))
	defer rows.Close()
	row := make([]any, len(must(rows.Columns())))
	for i := range row {
		row[i] = new(sql.NullString)
	}
	for rows.Next() {
		wantError(t, rows.Scan(row...), nil)
		for _, cell := range row {
			values = append(values, cell.(*sql.NullString).String)
		}
	}
	wantError(t, rows.Err(), nil)
	return values
}
