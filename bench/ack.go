package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// ackServers each start a server, for the default level or for primary, and return its URL.
var ackServers = []struct {
	name  string
	start func(s *session, ack series.Ack) string
}{
	{"No replica, no AOF", func(s *session, _ series.Ack) string { return redistest.Start(s).URL() }},
	{"The private server", func(s *session, ack series.Ack) string {
		lease, err := localredis.Acquire(s.ctx, s.TempDir(), localredis.Options{SyncEveryWrite: !ack.Primary})
		s.check(err)
		s.Cleanup(func() { s.check(lease.Release()) })
		return lease.URL()
	}},
	{"One replica", func(s *session, _ series.Ack) string {
		primary := redistest.Start(s)
		redistest.StartReplica(s, primary.Addr)
		s.check(primary.Client().Wait(s.ctx, 2, 100*time.Millisecond).Err()) // It has the replica report.
		return primary.URL()
	}},
}

// ackLoads each open a store, and return a write to it.
var ackLoads = []struct {
	name   string
	writes int
	open   func(s *session, client redis.UniversalClient, ack series.Ack) (write func(i int) error)
}{
	{"Batches of 1,000 points", 500, func(s *session, client redis.UniversalClient, ack series.Ack) func(int) error {
		db, err := series.Open(s.ctx, client, series.Options{Ack: ack})
		s.check(err)
		s.Cleanup(func() { _ = db.Close() })
		store, workload := db.Store(series.DefaultStore), demo.NewWorkload(1000, start)
		return func(int) error { return store.Write(s.ctx, workload.Next()) }
	}},
	{"Single bans", 2000, func(s *session, client redis.UniversalClient, ack series.Ack) func(int) error {
		db, err := blocklist.Open(s.ctx, client, blocklist.Options{Ack: blocklist.Ack(ack)})
		s.check(err)
		s.Cleanup(func() { _ = db.Close() })
		list := db.List(blocklist.DefaultList)
		return func(i int) error {
			_, err := list.Ban(s.ctx, changeOf(fmt.Sprintf("11.0.%d.%d", i/256, i%256)))
			return err
		}
	}},
	{"Single follows", 2000, func(s *session, client redis.UniversalClient, ack series.Ack) func(int) error {
		db, err := graph.Open(s.ctx, client, graph.Options{Ack: graph.Ack(ack)})
		s.check(err)
		s.Cleanup(func() { _ = db.Close() })
		g := db.Graph(graph.DefaultGraph)
		return func(i int) error {
			_, err := g.Follow(s.ctx, strconv.Itoa(i), strconv.Itoa(1_000_000+i%100))
			return err
		}
	}},
}

func compareAckLevels(s *session) {
	printTitle("The default --ack against primary, with one write in flight")
	var rows [][]string
	for _, server := range ackServers {
		for _, load := range ackLoads {
			timeOf := func(ack series.Ack) (took time.Duration) {
				s.scoped(func() {
					client, err := redisurl.Open(s.ctx, server.start(s, ack))
					s.check(err)
					s.Cleanup(func() { _ = client.Close() })
					write := load.open(s, client, ack)
					s.check(write(load.writes)) // It creates the store.
					took = timed(func() {
						for i := range load.writes {
							s.check(write(i))
						}
					})
				})
				return took / time.Duration(load.writes)
			}
			var defaults, primaries []time.Duration
			for range s.rounds {
				defaults, primaries = append(defaults, timeOf(series.Ack{})), append(primaries, timeOf(series.Ack{Primary: true}))
			}
			byDefault, primary := middle(defaults), middle(primaries)
			rows = append(rows, []string{server.name, load.name, milliseconds(byDefault), milliseconds(primary), figure(ratio(byDefault, primary)) + "×"})
		}
	}
	printTable([]string{"Server", "Writes", "Default", "primary", "Ratio"}, rows)
}
