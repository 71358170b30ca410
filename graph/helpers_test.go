package graph_test

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/expect"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	expect.Equal(t, what, got, wanted)
}

var wantError = expect.Error

// site is a Redis, perhaps a database, a clock, and the processes that share them.
type site struct {
	t        testing.TB
	client   redis.UniversalClient
	database *sqltest.Database
	dialect  sqlx.Dialect
	seconds  atomic.Int64

	mu     sync.Mutex
	logged strings.Builder
}

// newSite has no database if the dialect is empty.
func newSite(t testing.TB, client redis.UniversalClient, dialect sqlx.Dialect) *site {
	s := &site{t: t, client: client, dialect: dialect}
	s.seconds.Store(1_800_000_000)
	if dialect != "" {
		s.database = sqltest.New(t, dialect)
	}
	return s
}

// fewerOnSQLite scales work down for the one database that the race detector slows.
func (s *site) fewerOnSQLite(n int) int {
	if s.dialect == sqlx.SQLite {
		return n / 5
	}
	return n
}

func (s *site) now() time.Time { return time.Unix(s.seconds.Load(), 0).UTC() }

func (s *site) pass(d time.Duration) { s.seconds.Add(int64(d.Seconds())) }

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.Write(line)
}

func (s *site) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.String()
}

// open starts another process. Its upkeep is off unless a change to the options turns it on.
func (s *site) open(changes ...func(*graph.Options)) *graph.DB {
	return s.openWith(s.client, changes...)
}

func (s *site) openWith(client redis.UniversalClient, changes ...func(*graph.Options)) *graph.DB {
	options := graph.Options{Clock: s.now, NoUpkeep: true, Logger: slog.New(slog.NewTextHandler(s, nil))}
	if s.database != nil {
		options.SQL = s.database.Open()
	}
	for _, change := range changes {
		change(&options)
	}
	db := must(graph.Open(s.t.Context(), client, options))
	s.t.Cleanup(func() { db.Close() })
	return db
}

func withUpkeep(o *graph.Options) { o.NoUpkeep = false }

// create makes the graph "g" in a new process. Its authority is SQL if the site has that.
func (s *site) create(settings graph.Settings, changes ...func(*graph.Options)) *graph.Graph {
	if s.database != nil {
		settings.Authority = graph.SQL
	}
	return must(s.open(changes...).Create(s.t.Context(), "g", settings))
}

// graph returns "g" in a new process.
func (s *site) graph(changes ...func(*graph.Options)) *graph.Graph {
	return s.open(changes...).Graph("g")
}

// variant is one way to keep a graph. All must behave alike.
type variant struct {
	name     string
	dialect  sqlx.Dialect
	cluster  bool
	settings graph.Settings
}

var variants = []variant{
	{name: "redis"},
	{name: "cluster", cluster: true},
	{name: "sqlite", dialect: sqlx.SQLite, settings: graph.Settings{HotFollowers: 700}},
	{name: "mariadb", dialect: sqlx.MySQL, settings: graph.Settings{HotFollowers: 20, Shards: 3}},
	{name: "postgres", dialect: sqlx.Postgres},
}

// forEachVariant runs a test on an empty graph "g" of each, with servers of its own.
func forEachVariant(t *testing.T, maxFollowing int, test func(*testing.T, *site, *graph.Graph)) {
	t.Parallel()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			var client redis.UniversalClient
			if v.cluster {
				client = redistest.StartCluster(t, 3, 0).Client()
			} else {
				client = redistest.Start(t).Client()
			}
			s := newSite(t, client, v.dialect)
			v.settings.MaxFollowing = maxFollowing
			test(t, s, s.create(v.settings))
		})
	}
}

type pager = func(context.Context, string, graph.Query) (graph.Page, error)

// everyPage returns a whole list, read in pages of a size.
func everyPage(t testing.TB, list pager, user string, size int) (links []graph.Link) {
	for q := (graph.Query{Limit: size}); ; {
		page := must(list(t.Context(), user, q))
		links, q.Cursor = append(links, page.Links...), page.Next
		if page.Next == "" {
			return links
		}
	}
}

// wantSound fails unless a verification finds so many edges, and nothing to repair.
func wantSound(t testing.TB, g *graph.Graph, edges int) {
	t.Helper()
	if v := must(g.Verify(t.Context())); v.Follows != int64(edges) || v.Repaired() > 0 {
		t.Fatalf("with %d edges, verify gave %+v", edges, v)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// numbers returns the ids from one number to before another.
func numbers(from, to int) (ids []string) {
	for i := from; i < to; i++ {
		ids = append(ids, strconv.Itoa(i))
	}
	return ids
}

// longIDs are those of which 93 fill a head and a body, and 480 a piece.
func longIDs(from, to int) (ids []string) {
	for i := from; i < to; i++ {
		ids = append(ids, fmt.Sprintf("u%063d", i))
	}
	return ids
}

// followAll makes each of some users follow each of others, now.
func followAll(t testing.TB, g *graph.Graph, followers, followees []string) {
	t.Helper()
	im := g.Import(graph.ImportOptions{})
	for _, follower := range followers {
		for _, followee := range followees {
			wantError(t, im.Add(graph.Change{Follower: follower, Followee: followee}), nil)
		}
	}
	must(im.Commit(t.Context()))
}

// wantUser fails unless a user's counts and the lengths of both lists are these.
func wantUser(t testing.TB, g *graph.Graph, user string, following, followers int) {
	t.Helper()
	wanted := graph.Counts{Following: following, Followers: followers}
	want(t, user+"'s counts", must(g.Counts(t.Context(), user)), wanted)
	want(t, user+"'s lists", graph.Counts{Following: len(everyPage(t, g.Following, user, 400)), Followers: len(everyPage(t, g.Followers, user, 400))}, wanted)
}

// alone starts a parallel test on one server of its own.
func alone(t *testing.T, dialect sqlx.Dialect, args ...string) (*site, *redistest.Server) {
	t.Parallel()
	server := redistest.Start(t, args...)
	return newSite(t, server.Client(), dialect), server
}

func forBothAuthorities(t *testing.T, test func(*testing.T, *site, *redistest.Server)) {
	t.Parallel()
	for name, dialect := range map[string]sqlx.Dialect{"redis": "", "sql": sqlx.MySQL} {
		t.Run(name, func(t *testing.T) {
			s, server := alone(t, dialect)
			test(t, s, server)
		})
	}
}

func (s *site) do(command ...any) { must(s.client.Do(s.t.Context(), command...).Result()) }

// keys returns those of the graph "g" that go on like a pattern after their hash tag, in order.
func (s *site) keys(pattern string) []string {
	return slices.Sorted(slices.Values(must(s.client.Keys(s.t.Context(), "rd:g:g:{*}"+pattern).Result())))
}

// digest returns what names a user's keys in the graph "g".
func (s *site) digest(id string) string {
	marker := must(s.client.Get(s.t.Context(), s.keys(".marker")[0]).Result())
	sum := sha1.Sum([]byte("2 " + strings.Fields(marker)[1] + " " + string(must(follow.ParseUser(id)))))
	return base64.RawURLEncoding.EncodeToString(sum[4:16])
}

func (s *site) head(id string) string { return s.keys("h" + s.digest(id))[0] }

func impatient(o *graph.Options) { o.Patience = 100 * time.Millisecond }

// having matches a request that has some text.
func having(text string) func([]byte) bool {
	return func(request []byte) bool { return strings.Contains(string(request), text) }
}

// repeatedly does something in the background until the function that it returns is called.
func repeatedly(do func(round int)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; !stopped.Load(); round++ {
			do(round)
		}
	})
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

// together runs some workers, and waits for them.
func together(workers int, work func(worker int)) {
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() { work(worker) })
	}
	running.Wait()
}
