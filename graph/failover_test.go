package graph_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// failover is a site whose Redis can fail over.
type failover struct {
	*site
	*redistest.Failover
}

func newFailover(t *testing.T, dialect sqlx.Dialect) failover {
	t.Parallel()
	servers := redistest.StartFailover(t)
	return failover{newSite(t, servers.Front.Client(), dialect), servers}
}

// cut stops replication once the replica has all that is written.
func (f failover) cut() {
	f.do("set", "last", 1)
	replica := f.Replica.Client()
	redistest.Eventually(f.t, "replication", func() bool { return replica.Exists(f.t.Context(), "last").Val() == 1 })
	f.Link.Cut()
}

func TestARollbackOfWholeEdgesIsAnnounced(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	noReplica := func(o *graph.Options) { o.Ack.Primary = true }
	writers := [2]*graph.Graph{f.create(graph.Settings{}, noReplica), f.graph(withUpkeep, noReplica)}
	must(writers[0].Follow(ctx, "kept", "star"))
	f.cut()
	for i, g := range writers {
		must(g.Follow(ctx, strconv.Itoa(i), "star"))
	}
	f.Promote()

	// One finds out by writing again, and the other though it writes no more.
	must(writers[0].Follow(ctx, "next", "star"))
	redistest.Eventually(t, "announcements", func() bool { return strings.Count(f.log(), "Redis lost writes") == 2 })
	for _, g := range writers {
		want(t, "losses", must(g.Info(ctx)).Losses, 1)
	}
	wantSound(t, writers[0], 2)
}

func TestAReplicasConfirmationSurvivesAFailover(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	g := f.create(twoShards, func(o *graph.Options) { o.Ack.Replicas, o.Patience = 1, time.Second })
	followAll(t, g, longIDs(0, 300), []string{"star"})
	must(g.Follow(ctx, inShard(0, 1)[0], inShard(1, 1)[0]))
	f.Link.Cut()
	wantError(t, errorOf(g.Follow(ctx, "unconfirmed", "star")), graph.ErrOutcomeUnknown)
	f.Promote()
	wantSound(t, f.graph(), 301)
}

func TestCopiesThatWereRolledBackAreLoadedAnew(t *testing.T) {
	f, ctx := newFailover(t, sqlx.SQLite), t.Context()
	g := f.create(graph.Settings{})
	must(g.Follow(ctx, "ann", "star"))
	wantUser(t, g, "star", 0, 1)
	f.cut()
	must(g.Follow(ctx, "bob", "star"))
	wantSound(t, g, 2) // The outbox is empty now.
	f.Promote()
	f.open(withUpkeep)
	redistest.Eventually(t, "a new epoch", func() bool { return must(g.Counts(ctx, "star")).Followers == 2 })
	wantSound(t, g, 2)
}

// save returns a function that puts some keys back as they are now, all at once. To
// a graph, that is a failover of the primary that has them.
func (s *site) save(pattern string) (rollBack func()) {
	ctx, dumps := s.t.Context(), map[string]string{}
	for _, key := range must(s.client.Keys(ctx, pattern).Result()) {
		dumps[key] = must(s.client.Dump(ctx, key).Result())
	}
	return func() {
		pipe := s.client.TxPipeline()
		pipe.Del(ctx, must(s.client.Keys(ctx, pattern).Result())...)
		for key, dump := range dumps {
			pipe.Restore(ctx, key, 0, dump)
		}
		must(pipe.Exec(ctx))
	}
}

func TestTheUpkeepRepairsARollbackOfEitherHalf(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                      string
		shard, further, followers int
		trimmed                   bool
	}{
		{name: "the followers' half, still in the outbox", shard: 1, followers: 25},
		{name: "the followers' half, no longer there", shard: 1, trimmed: true, followers: 25},
		{name: "the truth", followers: 20},
		{name: "the truth, after a trim", trimmed: true, followers: 20},
		{name: "the truth, whose count is then issued again", further: 15, followers: 35},
		{name: "the truth, whose count is then passed", further: 30, trimmed: true, followers: 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, _ := alone(t, "")
			ctx, g, fans, star := t.Context(), s.create(twoShards), inShard(0, 60), inShard(1, 1)[0]
			trim := func(edges int) {
				if c.trimmed {
					s.pass(time.Minute)
					wantSound(t, g, edges)
				}
			}
			followAll(t, g, fans[:20], []string{star})
			trim(20)
			rollBack := s.save(shardKeys(c.shard))
			followAll(t, g, fans[20:30], []string{star})
			for _, fan := range fans[:5] {
				must(g.Unfollow(ctx, fan, star))
			}
			trim(25)
			rollBack()
			s.pass(time.Second)
			if c.further > 0 {
				followAll(t, g, fans[30:30+c.further], []string{star})
			}
			s.open(withUpkeep)
			redistest.Eventually(t, "the repair", func() bool {
				return must(g.Counts(ctx, star)).Followers == c.followers && !must(g.Info(ctx)).NeedsRepair
			})
			wantUser(t, g, star, 0, c.followers)
			wantSound(t, g, c.followers)
		})
	}
}

func TestSlotsMoveUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	s, ctx := newSite(t, cluster.Client(), ""), t.Context()
	g := s.create(twoShards)
	followAll(t, g, longIDs(0, 150), []string{"star"})
	var follows atomic.Int64
	var stops []func()
	for worker := range 3 {
		stops = append(stops, repeatedly(func(round int) {
			fan := strconv.Itoa(3*round + worker)
			if outcome := must(g.Follow(ctx, fan, "star")); !outcome.Changed || !must(g.Follows(ctx, fan, "star")) {
				t.Errorf("%s's follow came to %+v", fan, outcome)
			}
			follows.Add(1)
		}))
	}
	for move := range 4 {
		cluster.MoveSlot(redisx.Slot(redisx.SpreadTags(2)[move%2]), (move+move/2+1)%2)
		before := follows.Load()
		redistest.Eventually(t, "more follows", func() bool { return follows.Load() > before+5 })
	}
	for _, stop := range stops {
		stop()
	}
	wantSound(t, g, 150+int(follows.Load()))
	wantUser(t, g, "star", 0, 150+int(follows.Load()))
	want(t, "the log", s.log(), "")
}

func TestAClusterFailsOverUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 1)
	s, ctx := newSite(t, cluster.Client(), ""), t.Context()
	patient := func(o *graph.Options) { o.Patience = 30 * time.Second }
	s.create(graph.Settings{Shards: 6}, patient, func(o *graph.Options) { o.Ack.Replicas = 1 })
	g := s.graph(patient)
	var rounds atomic.Int64
	stop := repeatedly(func(round int) {
		must(g.Follow(ctx, strconv.Itoa(round), "star"+strconv.Itoa(round%5)))
		rounds.Add(1)
	})
	redistest.Eventually(t, "follows", func() bool { return rounds.Load() > 100 })
	cluster.Nodes[0].Kill()
	before := rounds.Load()
	redistest.Eventually(t, "follows after the failover", func() bool { return rounds.Load() > before+100 })
	stop()
	cluster.Nodes[0].Restart()
	redistest.Eventually(t, "it to return as a replica", func() bool { return errorOf(g.Verify(ctx)) == nil })
	counted := 0
	for star := range 5 {
		counted += len(everyPage(t, g.Followers, "star"+strconv.Itoa(star), 100))
	}
	wantSound(t, g, counted)
	if int64(counted) < rounds.Load() && must(g.Info(ctx)).Losses == 0 {
		t.Fatalf("%d of %d follows are left, and no loss was announced", counted, rounds.Load())
	}
}
