package graph_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

func Example() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	client := redis.NewClient(&redis.Options{Addr: servers.redis, ContextTimeoutEnabled: true})
	db := must(graph.Open(ctx, client, graph.Options{}))
	defer db.Close()
	g := db.Graph(graph.DefaultGraph)

	for range 2 {
		fmt.Println("changed:", must(g.Follow(ctx, "ada", "42")).Changed)
	}
	fmt.Println("follows:", must(g.Follows(ctx, "ada", "42")))
	fmt.Printf("%+v\n", must(g.Counts(ctx, "42")))
	// Output:
	// changed: true
	// changed: false
	// follows: true
	// {Following:0 Followers:1}
}

func ExampleGraph_Followers() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	g := servers.graph(graph.Redis)
	im := g.Import(graph.ImportOptions{})
	const file = "follower,followee,time\nada,42,2026-01-05\nbob,42,2026-02-11\ncy,42,2026-03-29\n"
	if err := im.ReadFile("follows.csv", strings.NewReader(file), graph.FileOptions{}); err != nil {
		panic(err)
	}
	must(im.Commit(ctx))

	for query := (graph.Query{Limit: 2}); ; {
		page := must(g.Followers(ctx, "42", query))
		for _, link := range page.Links {
			fmt.Println(link.ID, link.Since.Format("2 January"))
		}
		query.Cursor = page.Next
		if page.Next == "" {
			break
		}
	}
	// Output:
	// cy 29 March
	// bob 11 February
	// ada 5 January
}

func ExampleGraph_Common() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	g := servers.graph(graph.Redis)
	for _, pair := range [][2]string{{"1", "news"}, {"1", "maps"}, {"2", "maps"}, {"2", "jobs"}} {
		must(g.Follow(ctx, pair[0], pair[1]))
	}

	for _, link := range must(g.Common(ctx, "1", "2")) {
		fmt.Println(link.ID)
	}
	// Output: maps
}

func ExampleGraph_Block() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	g := servers.graph(graph.Redis)
	must(g.Follow(ctx, "troll", "ada"))

	must(g.Block(ctx, "ada", "troll"))
	fmt.Println(must(g.Counts(ctx, "ada")).Followers)
	_, err := g.Follow(ctx, "troll", "ada")
	fmt.Println(errors.Is(err, graph.ErrBlocked))
	// Output:
	// 0
	// true
}

func ExampleGraph_Approve() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	g := servers.graph(graph.Redis)
	must(g.SetPrivate(ctx, "ada", true))

	fmt.Println(must(g.Follow(ctx, "bob", "ada")).Requested, must(g.Follows(ctx, "bob", "ada")))
	for _, request := range must(g.Requests(ctx, "ada", graph.Query{})).Links {
		must(g.Approve(ctx, "ada", request.ID))
	}
	fmt.Println(must(g.Follows(ctx, "bob", "ada")))
	// Output:
	// true false
	// true
}

func ExampleGraph_ApplyIn() {
	ctx, servers := context.Background(), startServers()
	defer servers.End()
	g := servers.graph(graph.SQL)

	tx := must(servers.sql.BeginTx(ctx, nil))
	// The program's own statements go here.
	pending, err := g.ApplyIn(ctx, tx, graph.Change{Follower: "ada", Followee: "42"})
	if err != nil {
		panic(errors.Join(err, tx.Rollback()))
	} else if err := tx.Commit(); err != nil {
		panic(err)
	} else if err := pending.Publish(ctx); err != nil {
		log.Print("stored, and shown once Redis is back: ", err)
	}
	fmt.Println(must(g.Follows(ctx, "ada", "42")))
	// Output: true
}

// exampleServers stands in for a program's own Redis and database.
type exampleServers struct {
	redis string
	sql   *sql.DB
	*testproc.Scope
}

func startServers() exampleServers {
	s := exampleServers{Scope: &testproc.Scope{}}
	s.redis, s.sql = redistest.Start(s).Addr, sqltest.New(s, sqlx.SQLite).Open()
	return s
}

func (s exampleServers) graph(authority graph.Authority) *graph.Graph {
	client := redis.NewClient(&redis.Options{Addr: s.redis, ContextTimeoutEnabled: true})
	db := must(graph.Open(context.Background(), client, graph.Options{SQL: s.sql}))
	s.Cleanup(func() { db.Close(); client.Close() })
	return must(db.Create(context.Background(), "social", graph.Settings{Authority: authority}))
}
